#include "storage/store/records.hpp"

#include "storage/format/envelope.hpp"
#include "storage/store/listing.hpp"

namespace perdure {
namespace {

/// A pruner clears away unfinished records, and can't tell those of the dead from one that another
/// process is writing. It does so once for each prune, so a later try gets through.
constexpr int most_put_tries = 16;

}  // namespace

Bytes record_content(const Attributes& attributes) {
  Encoder out;
  out.attributes(attributes);
  return seal_envelope(magic::record, out.bytes());
}

Status put_record(Tier& tier, const std::string& key, const Attributes& attributes,
                  const PutOptions& options) {
  const Bytes content = record_content(attributes);
  for (int tries = 1;; ++tries) {
    Status put = tier.put(key, content, options);
    if (!put.is(ErrorKind::not_found) || tries == most_put_tries) return put;
  }
}

Status put_record(Tier& tier, const Series& series, const WriteId& write, Record kind) {
  return put_record(tier, record_key(series, write, kind), {}, {});
}

Status check_record(Tier& tier, const Series& series, const WriteId& write, Record kind) {
  const std::string key = record_key(series, write, kind);
  PERDURE_ASSIGN(const Bytes bytes, tier.get(key, 64 * mib));
  return status_of(open_envelope(magic::record, bytes, tier.locate(key)));
}

bool is_retired(Tier& tier, const Series& series, const WriteId& write) {
  const auto has = [&](Record kind) { return tier.exists(record_key(series, write, kind)); };
  return has(Record::mark).value_or(false) && !has(Record::commit).value_or(true) &&
         !has(Record::pin).value_or(true);
}

Status pin_write(const Store& store, const Series& series, const WriteId& write) {
  bool pinned = false;
  for (const Role role : store.roles()) {
    if (role == Role::staging && !store.address().staging_is_kept) continue;
    Tier& tier = store.tier(role);
    PERDURE_ASSIGN(const auto ranks, list_shards(tier, series, write));
    if (ranks.empty()) continue;
    PERDURE_ASSIGN(const bool was_pinned, tier.exists(record_key(series, write, Record::pin)));
    PERDURE_ASSIGN(const bool was_marked, tier.exists(record_key(series, write, Record::mark)));
    // Even a moment's pin would show what is left of a deleted write as a version.
    if (was_marked && !was_pinned) continue;
    // A pruner marks and then looks for the pin, so one of the two sees the other.
    PERDURE_TRY(put_record(tier, series, write, Record::pin));
    PERDURE_ASSIGN(const bool marked, tier.exists(record_key(series, write, Record::mark)));
    PERDURE_ASSIGN(const auto ranks_now, list_shards(tier, series, write));
    if ((marked && !was_pinned) || ranks_now.empty()) {
      PERDURE_TRY(tier.remove(record_key(series, write, Record::pin)));
    } else {
      pinned = true;
    }
  }
  if (pinned) return {};
  return make_error(ErrorKind::not_found,
                    "cannot pin {}: it is being deleted, or is in staging and not yet flushed",
                    describe(series, write));
}

Status unpin_write(const Store& store, const Series& series, const WriteId& write) {
  for (const Role role : store.roles()) {
    PERDURE_TRY(store.tier(role).remove(record_key(series, write, Record::pin)));
    PERDURE_TRY(store.tier(role).settle(series_folder(series)));
  }
  return {};
}

}  // namespace perdure
