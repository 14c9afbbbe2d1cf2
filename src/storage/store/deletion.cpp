#include "storage/store/deletion.hpp"

#include <algorithm>

#include "storage/store/holds.hpp"
#include "storage/store/needs.hpp"
#include "storage/store/records.hpp"
#include "storage/store/slot_file.hpp"
#include "storage/store/standing.hpp"

namespace perdure {
namespace {

/// A full tier must still be prunable.
Status mark(Tier& tier, const Series& series, const WriteId& write) {
  Status marked = put_record(tier, series, write, Record::mark);
  if (!marked.is(ErrorKind::no_space)) return marked;
  // Only its name matters. An empty file takes no block, and the record gives up its inode.
  PERDURE_TRY(tier.remove(record_key(series, write, Record::commit)));
  PERDURE_TRY(tier.settle(series_folder(series)));
  return tier.put(record_key(series, write, Record::mark), {});
}

class Deletion {
 public:
  Deletion(const Store& store, Role role, const Series& series, const ReclaimOptions& options)
      : store_(store), role_(role), tier_(store.tier(role)), series_(series), options_(options) {}

  Result<Deleted> run(const std::vector<WriteId>& writes) {
    PERDURE_ASSIGN(listing_, list_writes(tier_, series_));
    for (const auto& [write, listed] : listing_.writes) {
      if (!listed.marked) continue;
      dead_.all.insert(write);
      if (!listed.is_retired()) dead_.fresh.insert(write);
    }
    for (const WriteId& write : writes) {
      if (!dead_.all.contains(write) && !is_spared(write)) PERDURE_TRY(try_to_mark(write));
    }
    if (!options_.dry_run) PERDURE_TRY(look_again());
    std::erase_if(dead_.all, [&](const WriteId& write) { return is_spared(write); });
    std::erase_if(dead_.fresh, [&](const WriteId& write) { return !dead_.all.contains(write); });
    PERDURE_ASSIGN(deleted_.freed_bytes, reclaim(store_, role_, series_, dead_, options_));
    std::ranges::set_intersection(writes, dead_.fresh, std::back_inserter(deleted_.writes));
    if (!unmarked_.empty()) PERDURE_TRY(delete_unmarked());
    for (const WriteId& write : deleted_.writes) {
      if (!options_.dry_run) remove_notes(tier_, series_, listing_.notes[write]);
    }
    return std::move(deleted_);
  }

 private:
  bool is_spared(const WriteId& write) const {
    const auto listed = listing_.writes.find(write);
    return (listed != listing_.writes.end() && listed->second.pinned) ||
           is_held_by_reader(listing_, write, store_.clock().wall());
  }

  Status try_to_mark(const WriteId& write) {
    const Status marked = options_.dry_run ? Status{} : mark(tier_, series_, write);
    if (marked.is(ErrorKind::no_space)) {
      unmarked_.emplace(write, marked.error());
      return {};
    }
    PERDURE_TRY(marked);
    marked_here_.insert(write);
    dead_.all.insert(write);
    dead_.fresh.insert(write);
    return {};
  }

  /// Whoever takes a hold or puts a pin then looks for the mark, so one of the two sees the other.
  Status look_again() {
    if (dead_.all.empty() && unmarked_.empty()) return {};
    // Whoever left a mark may have died before it was synced.
    if (marked_here_.empty()) PERDURE_TRY(tier_.settle(series_folder(series_)));
    if (tier_.facts().value_or({}).networked) store_.clock().sleep(listing_lag);
    PERDURE_ASSIGN(listing_, list_writes(tier_, series_));
    for (const WriteId& write : dead_.fresh) {
      const std::string pin = record_key(series_, write, Record::pin);
      PERDURE_ASSIGN(listing_.writes[write].pinned, tier_.exists(pin));
      if (!listing_.writes[write].pinned || !marked_here_.contains(write)) continue;
      PERDURE_TRY(tier_.remove(record_key(series_, write, Record::mark)));
      // If the pin gave way to the mark, another prune may already have begun on the packs.
      PERDURE_ASSIGN(const bool still_pinned, tier_.exists(pin));
      if (!still_pinned) PERDURE_TRY(mark(tier_, series_, write));
    }
    return {};
  }

  /// Nobody builds on these meanwhile, since the tier couldn't take a hold either. Newest first, as
  /// each may be all that needs the one before.
  Status delete_unmarked() {
    std::vector<WriteId> left;
    bool made_room = deleted_.freed_bytes > 0 || !deleted_.writes.empty();
    for (auto at = unmarked_.rbegin(); at != unmarked_.rend(); ++at) {
      const WriteId& write = at->first;
      PERDURE_ASSIGN(const bool pinned, tier_.exists(record_key(series_, write, Record::pin)));
      if (pinned || is_spared(write)) continue;
      PERDURE_ASSIGN(const auto freed, reclaim_unmarked(store_, role_, series_, write));
      PERDURE_ASSIGN(const auto files, list_shard_files(tier_, series_, write));
      deleted_.freed_bytes += freed.value_or(0);
      made_room |= freed.has_value();
      (files.empty() ? deleted_.writes : left).push_back(write);
    }
    if (!left.empty()) {
      if (!made_room) return too_full(left.front());
      std::ranges::reverse(left);
      PERDURE_ASSIGN(const Deleted more, delete_writes(store_, role_, series_, left, options_));
      deleted_.writes.insert(deleted_.writes.end(), more.writes.begin(), more.writes.end());
      deleted_.freed_bytes += more.freed_bytes;
    }
    std::ranges::sort(deleted_.writes);
    return {};
  }

  Error too_full(const WriteId& write) const {
    Error error = unmarked_.at(write);
    error.message = fmt::format(
        "{}; later versions need chunks of {}, so deleting it takes room for one empty file",
        error.message, describe(series_, write));
    return error;
  }

  const Store& store_;
  Role role_;
  Tier& tier_;
  const Series& series_;
  const ReclaimOptions& options_;
  SeriesListing listing_;
  DeadWrites dead_;
  std::set<WriteId> marked_here_;
  std::map<WriteId, Error> unmarked_;
  Deleted deleted_;
};

}  // namespace

bool is_held_by_reader(const SeriesListing& listing, const WriteId& write, WallTime now) {
  return std::ranges::any_of(listing.holds, [&](const HoldName& hold) {
    return hold.attempt == write.attempt && hold.sequence == write.sequence &&
           is_in_force(hold, now);
  });
}

bool has_live_slot(Tier& staging, const Series& series, const WriteId& write,
                   const std::set<std::uint32_t>& ranks) {
  return std::ranges::any_of(ranks, [&](std::uint32_t rank) {
    const std::string key = shard_key({series, write, rank}, ShardFile::slot);
    const SlotFile::State slot = SlotFile::probe(staging.locate(key)).value_or({});
    return slot.owned || slot.flushing;
  });
}

Result<Deleted> delete_writes(const Store& store, Role role, const Series& series,
                              const std::vector<WriteId>& writes, const ReclaimOptions& options) {
  if (writes.empty() && !options.review_from) return Deleted{};
  return Deletion(store, role, series, options).run(writes);
}

}  // namespace perdure
