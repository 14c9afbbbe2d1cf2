#include "storage/store/prune.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "storage/store/find_shard.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/needs.hpp"
#include "storage/store/records.hpp"
#include "storage/store/retention.hpp"
#include "storage/store/standing.hpp"

namespace perdure {
namespace {

/// A series that keeps all is reviewed only this many writes back, since each must be read.
constexpr std::size_t writes_reviewed = 16;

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

/// Rank 0 takes a job's hold, and other ranks may write before that. So one that opened beside us,
/// and has neither a hold nor a complete write yet, may be alive. The next generation clears it
/// away.
void spare_starting_writers(std::vector<WriteFacts>& writes, const SeriesListing& listing,
                            const Attempt& ours) {
  std::set<Attempt> started{ours};
  for (const HoldName& hold : listing.holds) {
    if (!hold.sequence) started.insert(hold.attempt);
  }
  for (const auto& [write, listed] : listing.writes) {
    if (listed.committed) started.insert(write.attempt);
  }
  for (WriteFacts& facts : writes) {
    const Attempt& attempt = facts.write.attempt;
    facts.in_use |= !facts.complete && !facts.marked && attempt.generation == ours.generation &&
                    !started.contains(attempt);
  }
}

Result<std::vector<WriteFacts>> gather_facts(const Store& store, const PruneRequest& request,
                                             const SeriesListing& listing) {
  Tier& tier = store.tier(request.role);
  const WallTime now = store.clock().wall();
  std::map<std::uint64_t, int> writes_of_version;
  for (const auto& [write, listed] : listing.writes)
    writes_of_version[write.version] += listed.marked ? 0 : 1;

  std::vector<WriteFacts> writes;
  if (listing.may_pass_over(request.anchor)) return writes;
  for (const auto& [write, listed] : listing.writes) {
    if (write >= request.anchor) break;
    if (listed.is_retired()) continue;
    WriteFacts facts{write, listed.committed};
    facts.pinned = listed.pinned;
    facts.marked = listed.marked;
    facts.in_use =
        is_held_by_reader(listing, write, now) || (request.in_use && request.in_use(write));
    facts.passed_over = !listed.marked && listing.may_pass_over(write);
    // Its safest copy is evidence of what went wrong, and stays until somebody removes it.
    facts.in_use |= facts.passed_over && request.role >= store.lowest();
    // A record is taken on trust only where nothing would be deleted on the strength of it.
    if (!listed.committed || request.keep != 0 || writes_of_version[write.version] > 1) {
      PERDURE_ASSIGN(const auto ranks, list_shards(tier, request.series, write));
      const bool sees_one_node = !store.is_shared(request.role) && !ranks.empty();
      facts.complete = ranks.size() == write.ranks || (sees_one_node && listed.committed);
      facts.uncertain = sees_one_node && write.attempt != request.anchor.attempt;
      facts.in_use |=
          request.role == Role::staging && has_live_slot(tier, request.series, write, ranks);
    }
    writes.push_back(facts);
  }
  spare_live_writers(writes, listing, request.anchor.attempt, now);
  spare_starting_writers(writes, listing, request.anchor.attempt);
  return writes;
}

/// The oldest retired write that a review looks at, if there is one.
std::optional<WriteId> review_start(const SeriesListing& listing, std::uint32_t keep) {
  std::optional<WriteId> start;
  std::size_t passed = 0;
  for (auto at = listing.writes.rbegin(); at != listing.writes.rend(); ++at) {
    if (at->second.marked) {
      start = at->first;
    } else if (keep == 0 && ++passed > writes_reviewed) {
      break;
    }
  }
  return start;
}

/// Adds the ranks of a write on a shared tier that its listing didn't show yet.
Status add_unlisted_ranks(const Store& store, Role role, const Series& series, const WriteId& write,
                          std::set<std::uint32_t>& ranks) {
  for (bool waited = false;; waited = true) {
    std::uint32_t rank = 0;
    for (; rank < write.ranks; ++rank) {
      if (ranks.contains(rank)) continue;
      const Result<ShardFileName> file = find_shard(store, role, {series, write, rank});
      if (file.is(ErrorKind::not_found)) break;
      PERDURE_TRY(file);
      for (const std::uint32_t other : file->ranks()) ranks.insert(other);
    }
    // The name of another node's aggregated pack can be learned only from a listing.
    if (rank == write.ranks || waited || ranks.empty() || !store.address().policy.aggregated ||
        !store.tier(role).facts().value_or({}).networked) {
      return {};
    }
    store.clock().sleep(listing_lag);
  }
}

/// A flush that was cut off and done again leaves its first try behind.
Status remove_first_tries(Tier& tier, const std::string& folder,
                          const std::set<std::uint32_t>& ranks) {
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  for (const TierEntry& entry : entries) {
    const auto file = parse_shard_file(entry.unfinished_name);
    if (file && ranks.contains(file->rank)) PERDURE_TRY(tier.remove(folder + '/' + entry.name));
  }
  return {};
}

/// Whether a pinned write may need chunks of a shard, in which case it is only hidden.
Result<bool> retire_if_under_pin(Tier& tier, const ShardId& shard) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, shard.series));
  for (auto at = listing.writes.upper_bound(shard.write); at != listing.writes.end(); ++at) {
    if (!at->second.pinned) continue;
    const Result<Needs> needs = needs_of(tier, shard.series, at->first, {shard.write});
    if (needs.ok() && needs->empty()) continue;
    PERDURE_TRY(put_record(tier, shard.series, shard.write, Record::mark));
    return true;
  }
  return false;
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
  for (const auto& [write, notes] : listing.notes) {
    if (write < request.anchor && !listing.writes.contains(write)) {
      remove_notes(tier, request.series, notes);
    }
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
  if (store.is_shared(role)) {
    PERDURE_TRY(add_unlisted_ranks(store, role, series, write, ranks));
    for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
      if (!ranks.contains(rank)) return missing(shard_key({series, write, rank}, ShardFile::pack));
    }
  }
  if (ranks.empty()) return missing(folder);

  PERDURE_TRY(remove_first_tries(tier, folder, ranks));
  PERDURE_TRY(tier.settle(folder));
  PERDURE_TRY(put_record(tier, series, write, Record::commit));

  // A deletion's mark goes last, so one of the two shows it.
  const ShardId witness{series, write, *ranks.begin()};
  PERDURE_ASSIGN(bool deleted, tier.exists(record_key(series, write, Record::mark)));
  if (deleted) {
    PERDURE_ASSIGN(const bool pinned, tier.exists(record_key(series, write, Record::pin)));
    deleted = !pinned;
  }
  PERDURE_ASSIGN(const bool still_there, has_shard(store, role, witness));
  if (still_there && !deleted) return {};
  PERDURE_TRY(tier.remove(record_key(series, write, Record::commit)));
  return missing(shard_key(witness, shard_file_of(role)));
}

Result<std::vector<WriteId>> plan_prune(const Store& store, const PruneRequest& request) {
  PERDURE_ASSIGN(const auto listing, list_writes(store.tier(request.role), request.series));
  PERDURE_ASSIGN(const auto writes, gather_facts(store, request, listing));
  return plan_retention(writes, request.anchor, request.keep);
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
  ReclaimOptions options{.on_progress = request.on_progress};
  if (request.review) options.review_from = review_start(listing, request.keep);
  PERDURE_ASSIGN(Deleted deleted,
                 delete_writes(store, request.role, request.series, doomed, options));
  return std::move(deleted.writes);
}

Status remove_shard(const Store& store, Role role, const ShardId& shard) {
  Tier& tier = store.tier(role);
  PERDURE_TRY(tier.remove(record_key(shard.series, shard.write, Record::commit)));
  if (role != Role::staging && role != Role::persistent) {
    PERDURE_ASSIGN(const bool retired, retire_if_under_pin(tier, shard));
    if (retired) return {};
  }
  PERDURE_TRY(tier.remove(shard_key(shard, shard_file_of(role))));
  if (role != Role::staging) PERDURE_TRY(tier.remove(shard_key(shard, ShardFile::part)));
  return tier.remove_folder(write_folder(shard.series, shard.write));
}

}  // namespace perdure
