#include "storage/store/standing.hpp"

#include <algorithm>
#include <map>

#include "storage/format/envelope.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

constexpr std::size_t longest_reason = kib;

}  // namespace

bool is_in_progress(const StandingNote& note, WallTime now) {
  return note.expires_unix_s > unix_seconds(now) && is_running(note.holder).value_or(true);
}

Standing standing_of(std::span<const StandingNote> notes, WallTime now) {
  Standing standing;
  for (const StandingNote& note : notes) {
    standing = std::max(standing, {note.epoch, is_in_progress(note, now) ? 0 : note.tries});
  }
  return standing;
}

std::vector<Role> noted_roles(const Store& store) {
  std::vector<Role> roles = store.flush_targets();
  if (store.address().staging_is_kept) roles.insert(roles.begin(), Role::staging);
  return roles;
}

Status put_standing(Tier& tier, const Series& series, const WriteId& write, Standing standing,
                    const std::string& reason) {
  if (standing.epoch > 0) {
    Attributes attributes;
    if (!reason.empty()) attributes.emplace("reason", reason.substr(0, longest_reason));
    const Status put = put_record(tier, standing_key(series, {write, standing.epoch}), attributes,
                                  {.only_if_absent = true});
    if (!put.is(ErrorKind::exists)) PERDURE_TRY(put);
  }
  if (standing.failures == 0) return {};
  return put_record(tier, standing_key(series, {write, standing.epoch, standing.failures}), {}, {});
}

void remove_notes(Tier& tier, const Series& series, std::span<const StandingNote> notes) {
  for (const StandingNote& note : notes) (void)tier.remove(standing_key(series, note));
}

std::string read_reason(const Store& store, const Series& series, const WriteId& write,
                        Standing standing) {
  if (!standing.is_rejected()) return "";
  const std::string key = standing_key(series, {write, standing.epoch});
  for (const Role role : store.roles()) {
    const Result<Bytes> bytes = store.tier(role).get(key, 64 * kib);
    if (!bytes.ok()) continue;
    const auto payload = open_envelope(magic::record, *bytes, key);
    if (payload.ok()) return Decoder(*payload).attributes()["reason"];
  }
  return "";
}

std::string describe_objection(Standing standing, const std::string& reason) {
  if (!standing.is_passed_over()) return "";
  if (!standing.is_rejected()) {
    return fmt::format("restoring it failed {} times in a row", standing.failures);
  }
  return reason.empty() ? "it was rejected" : fmt::format("it was rejected ({})", reason);
}

Status rule_on(const Store& store, const Series& series, const WriteId& write, const Ruling& ruling,
               Standing& standing) {
  std::map<Role, std::vector<StandingNote>> earlier;
  Standing known = ruling.above;
  for (const Role role : ruling.roles) {
    earlier[role] = list_writes(store.tier(role), series).value_or({}).notes[write];
    known = std::max(known, standing_of(earlier[role], store.clock().wall()));
  }
  // Ranks that reject it one by one must not each raise the epoch.
  const bool is_done = ruling.rejects && known.is_rejected();
  standing = is_done ? Standing{known.epoch} : ruling.rejects ? known.rejected() : known.accepted();

  Status failure;
  bool is_recorded = false;
  for (auto& [role, notes] : earlier) {
    const Status put = put_standing(store.tier(role), series, write, standing, ruling.reason);
    if (!put.ok()) {
      failure = store.on_tier(role, put.error());
      continue;
    }
    is_recorded = true;
    std::erase_if(notes, [&](const StandingNote& note) { return note.epoch >= standing.epoch; });
    remove_notes(store.tier(role), series, notes);
  }
  return is_recorded ? Status{} : failure;
}

}  // namespace perdure
