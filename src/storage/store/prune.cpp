#include "storage/store/prune.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/records.hpp"
#include "storage/store/retention.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

/// How long a hold may take to show in another node's listing.
constexpr Duration listing_lag = std::chrono::seconds(1);

bool is_held_by_reader(const SeriesListing& listing, const WriteId& write, WallTime now) {
  return std::any_of(listing.holds.begin(), listing.holds.end(), [&](const HoldName& hold) {
    return hold.attempt == write.attempt && hold.sequence == write.sequence &&
           is_in_force(hold, now);
  });
}

/// A slot belongs to its rank while that lives, and to an engine while that flushes it.
bool has_live_slot(Tier& tier, const Series& series, const WriteId& write,
                   const std::set<std::uint32_t>& ranks) {
  return std::any_of(ranks.begin(), ranks.end(), [&](std::uint32_t rank) {
    const auto slot =
        SlotFile::probe(tier.locate(shard_key({series, write, rank}, ShardFile::slot)));
    return slot.ok() && (slot->owned || slot->flushing);
  });
}

/// Spares the newest complete write of each other job that is still writing, and all after it.
void spare_live_writers(std::vector<WriteFacts>& writes, const SeriesListing& listing,
                        const Attempt& ours, WallTime now) {
  std::set<Attempt> live;
  for (const HoldName& hold : listing.holds) {
    if (!hold.sequence && hold.attempt != ours && is_in_force(hold, now)) live.insert(hold.attempt);
  }
  for (auto facts = writes.rbegin(); facts != writes.rend(); ++facts) {
    if (!live.contains(facts->write.attempt)) continue;
    facts->in_use = true;
    if (facts->complete) live.erase(facts->write.attempt);
  }
}

Result<std::vector<WriteFacts>> gather_facts(const Store& store, const PruneRequest& request,
                                             const SeriesListing& listing) {
  Tier& tier = store.tier(request.role);
  const WallTime now = store.clock().wall();
  std::map<std::uint64_t, int> writes_of_version;
  for (const auto& [write, listed] : listing.writes) ++writes_of_version[write.version];

  std::vector<WriteFacts> writes;
  for (const auto& [write, listed] : listing.writes) {
    if (write >= request.anchor) break;
    WriteFacts facts{write, listed.committed};
    facts.pinned = listed.pinned;
    facts.marked = listed.marked;
    facts.in_use =
        is_held_by_reader(listing, write, now) || (request.in_use && request.in_use(write));
    // A record is taken on trust only where nothing would be deleted on the strength of it.
    if (!listed.committed || request.keep != 0 || writes_of_version[write.version] > 1) {
      PERDURE_ASSIGN(const auto ranks, list_shards(tier, request.series, write));
      const bool sees_one_node = request.role != Role::persistent && !ranks.empty();
      facts.complete = ranks.size() == write.ranks || (sees_one_node && listed.committed);
      facts.uncertain = sees_one_node && write.attempt != request.anchor.attempt;
      facts.in_use |=
          request.role == Role::staging && has_live_slot(tier, request.series, write, ranks);
    }
    writes.push_back(facts);
  }
  spare_live_writers(writes, listing, request.anchor.attempt, now);
  return writes;
}

/// Deletes the files in a write's folder that are ours and that `chosen` picks.
Status remove_files(Tier& tier, const std::string& folder,
                    const std::function<bool(const ShardFileName&, bool unfinished)>& chosen) {
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  for (const TierEntry& entry : entries) {
    const bool unfinished = !entry.unfinished_name.empty();
    const auto file = parse_shard_file(unfinished ? entry.unfinished_name : entry.name);
    if (file && chosen(*file, unfinished)) PERDURE_TRY(tier.remove(folder + '/' + entry.name));
  }
  return {};
}

Status mark(Tier& tier, const Series& series, const WriteId& write) {
  Status marked = put_record(tier, series, write, Record::mark);
  if (!marked.is(ErrorKind::no_space)) return marked;
  // A full tier must still be prunable. Without its record, a half-deleted write is incomplete.
  PERDURE_TRY(tier.remove(record_key(series, write, Record::commit)));
  return tier.settle(series_folder(series));
}

Status remove_contents(Tier& tier, const Series& series, const WriteId& write) {
  const std::string folder = write_folder(series, write);
  PERDURE_TRY(remove_files(tier, folder, [](const ShardFileName&, bool) { return true; }));
  PERDURE_TRY(tier.remove_folder(folder));
  PERDURE_TRY(tier.settle(folder));
  return tier.remove(record_key(series, write, Record::commit));
}

/// Clears away what dead processes left. None of it matters enough to fail a prune.
void tidy(const Store& store, const PruneRequest& request, const SeriesListing& listing) {
  Tier& tier = store.tier(request.role);
  const WallTime now = store.clock().wall();
  for (const HoldName& hold : listing.holds) {
    // A later attempt's hold may be the only trace of its generation.
    if (hold.attempt > request.anchor.attempt || is_in_force(hold, now)) continue;
    (void)tier.remove(hold_key(request.series, hold));
  }
  for (const auto& [hold, key] : listing.unfinished_holds) {
    if (!is_in_force(hold, now)) (void)tier.remove(key);
  }
  for (const auto& [write, key] : listing.unfinished) {
    if (write.attempt < request.anchor.attempt) (void)tier.remove(key);
  }
}

}  // namespace

Status commit_write(const Store& store, Role role, const Series& series, const WriteId& write) {
  Tier& tier = store.tier(role);
  const std::string folder = write_folder(series, write);
  const auto missing = [&](const std::string& key) {
    return Error{
        ErrorKind::not_found,
        fmt::format("cannot complete {}: {} has gone", describe(series, write), tier.locate(key)),
        tier.locate(key)};
  };
  PERDURE_ASSIGN(std::set<std::uint32_t> ranks, list_shards(tier, series, write));
  for (std::uint32_t rank = 0; role == Role::persistent && rank < write.ranks; ++rank) {
    if (!ranks.insert(rank).second) continue;
    const std::string key = shard_key({series, write, rank}, ShardFile::pack);
    PERDURE_ASSIGN(const bool listed_late, tier.exists(key));
    if (!listed_late) return missing(key);
  }
  if (ranks.empty()) return missing(folder);

  // A flush that was cut off and done again leaves its first try behind.
  PERDURE_TRY(remove_files(tier, folder, [&](const ShardFileName& file, bool unfinished) {
    return unfinished && ranks.contains(file.rank);
  }));
  PERDURE_TRY(tier.settle(folder));
  PERDURE_TRY(put_record(tier, series, write, Record::commit));

  const std::string witness = shard_key({series, write, *ranks.begin()}, shard_file_of(role));
  PERDURE_ASSIGN(const bool still_there, tier.exists(witness));
  if (still_there) return {};
  PERDURE_TRY(tier.remove(record_key(series, write, Record::commit)));
  return missing(witness);
}

Result<std::vector<WriteId>> plan_prune(const Store& store, const PruneRequest& request) {
  PERDURE_ASSIGN(const auto listing, list_writes(store.tier(request.role), request.series));
  PERDURE_ASSIGN(const auto writes, gather_facts(store, request, listing));
  return plan_retention(writes, request.anchor, request.keep);
}

Result<std::vector<WriteId>> remove_writes(const Store& store, Role role, const Series& series,
                                           const std::vector<WriteId>& writes) {
  std::vector<WriteId> removed;
  if (writes.empty()) return removed;
  Tier& tier = store.tier(role);
  std::set<WriteId> marked_here;
  for (const WriteId& write : writes) {
    PERDURE_ASSIGN(const bool marked, tier.exists(record_key(series, write, Record::mark)));
    if (marked) continue;
    PERDURE_TRY(mark(tier, series, write));
    marked_here.insert(write);
  }

  // A reader takes its hold and then looks for the mark, so one of the two sees the other.
  if (tier.facts().value_or({}).networked) store.clock().sleep(listing_lag);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  for (const WriteId& write : writes) {
    PERDURE_ASSIGN(const bool pinned, tier.exists(record_key(series, write, Record::pin)));
    if (!pinned && !is_held_by_reader(listing, write, store.clock().wall())) {
      PERDURE_TRY(remove_contents(tier, series, write));
      removed.push_back(write);
    } else if (marked_here.contains(write)) {
      PERDURE_TRY(tier.remove(record_key(series, write, Record::mark)));
    }
  }

  PERDURE_TRY(tier.settle(series_folder(series)));
  for (const WriteId& write : removed) {
    PERDURE_TRY(tier.remove(record_key(series, write, Record::mark)));
  }
  return removed;
}

Result<std::vector<WriteId>> commit_and_prune(const Store& store, const PruneRequest& request) {
  const Status committed = commit_write(store, request.role, request.series, request.anchor);
  if (!committed.ok() && !committed.is(ErrorKind::not_found)) return committed.error();
  PERDURE_ASSIGN(const auto listing, list_writes(store.tier(request.role), request.series));
  if (!committed.ok()) {
    // Another prune may have got here first, and local shards go whenever they are superseded.
    const bool superseded = listing.writes.upper_bound(request.anchor) != listing.writes.end();
    if (!superseded && request.role == Role::persistent) return committed.error();
    return std::vector<WriteId>();
  }

  PERDURE_ASSIGN(const auto writes, gather_facts(store, request, listing));
  const std::vector<WriteId> doomed = plan_retention(writes, request.anchor, request.keep);
  for (const WriteFacts& facts : writes) {
    // A full set of shards whose job died before its record, made safe before it is counted.
    if (!facts.complete || facts.marked || listing.writes.at(facts.write).committed ||
        std::binary_search(doomed.begin(), doomed.end(), facts.write)) {
      continue;
    }
    const Status recorded = commit_write(store, request.role, request.series, facts.write);
    if (!recorded.is(ErrorKind::not_found)) PERDURE_TRY(recorded);
  }
  tidy(store, request, listing);
  return remove_writes(store, request.role, request.series, doomed);
}

Status remove_shard(const Store& store, Role role, const ShardId& shard) {
  Tier& tier = store.tier(role);
  PERDURE_TRY(tier.remove(record_key(shard.series, shard.write, Record::commit)));
  PERDURE_TRY(tier.remove(shard_key(shard, shard_file_of(role))));
  if (role != Role::staging) PERDURE_TRY(tier.remove(shard_key(shard, ShardFile::part)));
  return tier.remove_folder(write_folder(shard.series, shard.write));
}

}  // namespace perdure
