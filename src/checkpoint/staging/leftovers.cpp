#include "checkpoint/staging/leftovers.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/log.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/spilled.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/print_taking.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

/// For each write, the fastest copy of each rank's shard.
using Orphans = std::map<WriteId, std::map<std::uint32_t, PendingFlush>>;

std::string slot_path(const Store& store, const ShardId& shard) {
  return store.tier(Role::staging).locate(shard_key(shard, ShardFile::slot));
}

/// Every node sees a shared tier, so there each takes the shards of its own ranks.
Result<std::set<std::uint32_t>> shards_to_adopt(const Store& store, Role role, const Series& series,
                                                const WriteId& write) {
  const StoreAddress& address = store.address();
  if (!store.is_shared(role) || address.node_ranks.empty()) {
    return list_shards(store.tier(role), series, write);
  }
  std::set<std::uint32_t> ranks;
  for (const std::uint32_t ours : address.node_ranks) {
    for (std::uint64_t rank = ours; rank < write.ranks; rank += address.ranks) {
      const ShardId shard{series, write, static_cast<std::uint32_t>(rank)};
      PERDURE_ASSIGN(const bool there, has_shard(store, role, shard));
      if (there) ranks.insert(shard.rank);
    }
  }
  return ranks;
}

Status gather_orphans(const Store& store, Role role, const Series& series, Orphans& orphans) {
  Tier& tier = store.tier(role);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  const std::set<Attempt> running = running_writers(listing.holds, store.clock().wall());
  for (const auto& [write, listed] : listing.writes) {
    if (listed.marked || running.contains(write.attempt)) continue;
    PERDURE_ASSIGN(const auto ranks, shards_to_adopt(store, role, series, write));
    for (const std::uint32_t rank : ranks) {
      PendingFlush found{{series, write, rank}, role};
      if (role == Role::staging) {
        const auto slot = SlotFile::probe(slot_path(store, found.shard));
        if (!slot.ok() || slot->owned) continue;
        found.flushing = slot->flushing;
      }
      orphans[write].try_emplace(rank, found);
    }
  }
  return {};
}

/// Whether drop_superseded_slots would free anything, were `complete` complete.
bool would_drop_slots(const Store& store, const Orphans& orphans, const WriteId& complete) {
  if (store.address().staging_is_kept) return false;
  for (const auto& [write, shards] : orphans) {
    if (write >= complete) break;
    for (const auto& [rank, orphan] : shards) {
      if (orphan.source == Role::staging) return true;
    }
  }
  return false;
}

/// The newest write that is complete on the lowest tier. A large job asks by name first, which
/// spares that tier a listing from every node. That can't show that restarts pass the write over,
/// so it won't do where an older one's slots would be freed on the strength of it.
Result<std::optional<WriteId>> newest_complete(const Store& store, const Series& series,
                                               const Orphans& orphans) {
  Tier& target = store.tier(store.lowest());
  const WriteId& newest_here = orphans.rbegin()->first;
  if (!may_list_shared(store, newest_here.ranks) &&
      !would_drop_slots(store, orphans, newest_here)) {
    PERDURE_ASSIGN(const bool done, target.exists(record_key(series, newest_here, Record::commit)));
    if (done) return newest_here;
  }
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(target, series));
  return listing.newest_committed();
}

/// A job whose node writes no shared packs asks by name alone, and so does a large one, which also
/// takes a record's word. At worst it flushes a shard twice. `here` are the node's ranks of then.
Result<bool> is_flushed(const Store& store, Role target, const ShardId& shard,
                        const std::vector<std::uint32_t>& here, bool is_recorded) {
  const StoreAddress& address = store.address();
  if (!may_list_shared(store, shard.write.ranks)) {
    if (is_recorded) return true;
    for (const ShardFileName& file : aggregate(here)) {
      const std::string key = pack_key(shard.series, pack_reference(shard.write, file));
      if (file.has(shard.rank) && store.tier(target).exists(key).value_or(false)) return true;
    }
    return has_shard(store, target, shard, Lookup::frugal);
  }
  if (address.node_ranks.empty() || (address.policy.aggregated && address.node_ranks.size() > 1)) {
    return has_shard(store, target, shard);
  }
  return store.tier(target).exists(shard_key(shard, ShardFile::pack));
}

/// A rank takes its fingerprints in order, so this stops at the first write that lacks none.
std::vector<PendingFlush> unprinted_among(const Store& store, const Orphans& orphans) {
  std::vector<PendingFlush> pending;
  for (auto write = orphans.rbegin(); write != orphans.rend(); ++write) {
    const PendingFlush& first = write->second.begin()->second;
    if (!is_to_have_prints(store, first.source, first.shard)) break;
    std::vector<std::uint32_t> here;
    for (const auto& [rank, orphan] : write->second) here.push_back(rank);
    const auto ranks = ranks_without_prints(store, first.shard.series, write->first, here);
    if (ranks.empty()) break;
    for (const std::uint32_t rank : ranks) pending.push_back(write->second.at(rank));
  }
  // Oldest first, so that the same holds if this process dies too.
  std::ranges::reverse(pending);
  return pending;
}

struct Survey {
  Orphans orphans;
  std::vector<PendingFlush> pending;
  std::vector<ShardId> flushed_slots;
  std::optional<WriteId> complete;
};

Result<Survey> survey(const Store& store, const Series& series,
                      const NewestCommitted& persisted = {}) {
  Survey found;
  const Role target = store.lowest();
  Orphans& orphans = found.orphans;
  for (const Role role : store.roles()) {
    if (role < target || role == Role::staging)
      PERDURE_TRY(gather_orphans(store, role, series, orphans));
  }
  if (orphans.empty() || target == Role::staging) return found;
  if (target == Role::persistent && persisted.contains(series)) {
    found.complete = persisted.at(series);
  } else {
    PERDURE_ASSIGN(found.complete, newest_complete(store, series, orphans));
  }
  for (auto write = orphans.rbegin(); write != orphans.rend(); ++write) {
    if (write->first < found.complete) break;
    std::vector<std::uint32_t> here;
    for (const auto& [rank, orphan] : write->second) here.push_back(rank);
    for (auto& [rank, orphan] : write->second) {
      orphan.target = target;
      if (found.complete) orphan.bases = {*found.complete};
      PERDURE_ASSIGN(const bool flushed,
                     is_flushed(store, target, orphan.shard, here, write->first == found.complete));
      if (!flushed) {
        found.pending.push_back(orphan);
      } else if (orphan.source == Role::staging && !orphan.flushing &&
                 !store.address().staging_is_kept) {
        found.flushed_slots.push_back(orphan.shard);
      }
    }
  }
  return found;
}

/// Its flush may have died between the rename and the syncs that follow it.
Status confirm_flush(const Store& store, const ShardId& shard) {
  Tier& tier = store.tier(store.flush_targets().back());
  for (std::string folder = write_folder(shard.series, shard.write);; folder = parent_of(folder)) {
    PERDURE_TRY(tier.settle(folder));
    if (folder.empty()) break;
  }
  if (const auto slot = SlotFile::open(slot_path(store, shard), SlotFile::Use::reading);
      slot.ok()) {
    (*slot)->set_flushed();
  }
  return {};
}

Status flush_copy(const Store& store, Role role, const PendingFlush& pending,
                  const BetweenChunks& between) {
  PERDURE_ASSIGN(const auto source, ShardCopy::open(store, role, pending.shard));
  return copy_shard(store, *source, pending.target, between, pending.bases);
}

/// For a shard whose fastest copy has that damage, which is the outcome if no other is sound.
Status flush_slower_copy(const Store& store, const PendingFlush& pending, const Error& damage,
                         const BetweenChunks& between) {
  for (const Role role : store.roles()) {
    if (role <= pending.source || role >= pending.target) continue;
    const Status flushed = flush_copy(store, role, pending, between);
    if (flushed.is(ErrorKind::not_found) || flushed.is(ErrorKind::damaged)) continue;
    PERDURE_TRY(flushed);
    warn(fmt::format("{}; flushed the copy on the {} tier instead", damage.message,
                     store.name_of(role)));
    return pending.source == Role::staging ? confirm_flush(store, pending.shard) : Status{};
  }
  return damage;
}

}  // namespace

Result<std::vector<PendingFlush>> find_pending_flushes(const Store& store, const Series& series) {
  PERDURE_ASSIGN(Survey found, survey(store, series));
  return std::move(found.pending);
}

Result<std::vector<PendingFlush>> find_pending_prints(const Store& store, const Series& series) {
  PERDURE_ASSIGN(const Survey found, survey(store, series));
  return unprinted_among(store, found.orphans);
}

Status flush_pending(const Store& store, const PendingFlush& pending,
                     const BetweenChunks& between) {
  const auto source = ShardCopy::open(store, pending.source, pending.shard);
  if (source.is(ErrorKind::not_found)) return {};
  Status flushed = source.ok() ? copy_shard(store, **source, pending.target, between, pending.bases)
                               : status_of(source);
  if (flushed.is(ErrorKind::damaged)) {
    flushed = flush_slower_copy(store, pending, flushed.error(), between);
  }
  const ShardId& shard = pending.shard;
  Event event = event_about(flushed.ok() ? "flush" : "error", shard.series, shard.write);
  event.tier = store.name_of(pending.target);
  Status outcome;
  if (flushed.ok()) {
    event.level = name_of(store.level(pending.target));
  } else {
    outcome = store.on_tier(pending.target, flushed.error())
                  .within("cannot flush " + describe(shard.series, shard.write));
    event.message = outcome.error().message;
  }
  EventLog(store, shard.write.attempt, shard.rank).add(std::move(event));
  return outcome;
}

Status adopt_leftovers(const Store& store, const std::vector<Series>& series,
                       const NewestCommitted& persisted, const BetweenChunks& between) {
  Status outcome;
  for (const Series& one : series) {
    const Result<Survey> found = survey(store, one, persisted);
    outcome.also(status_of(found));
    if (!found.ok()) continue;
    for (const PendingFlush& pending : found->pending) {
      if (!pending.flushing) outcome.also(flush_pending(store, pending, between));
    }
    for (const PendingFlush& pending : unprinted_among(store, found->orphans)) {
      if (!pending.flushing)
        outcome.also(make_up_prints(store, pending.source, pending.shard, between));
    }
    for (const ShardId& shard : found->flushed_slots) outcome.also(confirm_flush(store, shard));
    if (found->complete) drop_superseded_slots(store, one, *found->complete);
    const auto known = persisted.find(one);
    if (persisted.empty()) {
      drop_needless_parity(store, one, std::nullopt);
    } else if (known != persisted.end() && known->second) {
      drop_needless_parity(store, one, known->second);
    }
  }
  remove_orphaned_spills(store);
  return outcome;
}

void drop_superseded_slots(const Store& store, const Series& series, const WriteId& complete) {
  Orphans orphans;
  if (!store.has(Role::staging) || store.address().staging_is_kept ||
      !gather_orphans(store, Role::staging, series, orphans).ok()) {
    return;
  }
  for (const auto& [write, shards] : orphans) {
    if (write >= complete) break;
    for (const auto& [rank, orphan] : shards) {
      if (!orphan.flushing) (void)remove_shard(store, Role::staging, orphan.shard);
    }
  }
}

Result<std::vector<Series>> list_local_series(const Store& store,
                                              std::optional<std::uint32_t> owner) {
  std::set<Series> all;
  for (const Role role : store.roles()) {
    if (role == Role::persistent) continue;
    PERDURE_ASSIGN(const auto found, list_series(store.tier(role), owner));
    all.insert(found.begin(), found.end());
  }
  return std::vector<Series>(all.begin(), all.end());
}

}  // namespace perdure
