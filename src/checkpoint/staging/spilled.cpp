#include "checkpoint/staging/spilled.hpp"

#include <set>

#include "storage/store/find_shard.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

Result<SlotFile::State> probe_slot(const Store& store, const ShardId& shard) {
  if (!store.has(Role::staging)) return Error{ErrorKind::not_found};
  return SlotFile::probe(store.tier(Role::staging).locate(shard_key(shard, ShardFile::slot)));
}

/// Also deletes a slot that is flushed, and would be of no use without the part.
bool is_needless(const Store& store, Role role, const ShardId& shard,
                 const std::optional<WriteId>& newest_safe,
                 const std::set<std::uint32_t>& flushed) {
  const Result<SlotFile::State> slot = probe_slot(store, shard);
  const bool has_no_slot = slot.is(ErrorKind::not_found);
  // The slot of a part on a shared tier may be on any node.
  if (has_no_slot && !store.is_shared(role)) return true;
  if (!has_no_slot && (!slot.ok() || slot->owned || slot->flushing)) return false;
  if (shard.write >= newest_safe && !flushed.contains(shard.rank)) return false;
  if (has_no_slot) return true;
  const std::string pin = record_key(shard.series, shard.write, Record::pin);
  return !store.tier(Role::staging).exists(pin).value_or(true) &&
         remove_shard(store, Role::staging, shard).ok();
}

/// Those on the lowest tier, of the shards that this node has to know about.
std::set<std::uint32_t> list_flushed(const Store& store, Role role, const Series& series,
                                     const WriteId& write) {
  if (may_list_shared(store, write.ranks)) {
    return list_shards(store.tier(store.lowest()), series, write).value_or({});
  }
  std::set<std::uint32_t> ranks;
  for (const ShardFileName& part : list_shard_files(store.tier(role), series, write).value_or({})) {
    const ShardId shard{series, write, part.rank};
    if (has_shard(store, store.lowest(), shard, Lookup::frugal).value_or(false))
      ranks.insert(part.rank);
  }
  return ranks;
}

Status sweep(const Store& store, Role role, const Series& series) {
  Tier& tier = store.tier(role);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  std::set<Attempt> running;
  for (const HoldName& hold : listing.holds) {
    if (is_in_force(hold, store.clock().wall())) {
      running.insert(hold.attempt);
    } else {
      PERDURE_TRY(tier.remove(hold_key(series, hold)));
    }
  }
  std::optional<SeriesListing> lowest;
  for (const auto& [write, listed] : listing.writes) {
    // A tier that once kept whole versions still has them, and they may need their parts.
    if (running.contains(write.attempt) || listed.committed || listed.marked) continue;
    if (!lowest) {
      PERDURE_ASSIGN(lowest, list_writes(store.tier(store.lowest()), series));
    }
    const std::string folder = write_folder(series, write);
    PERDURE_ASSIGN(const auto whole_shards, list_shards(tier, series, write));
    const auto flushed = list_flushed(store, role, series, write);
    PERDURE_ASSIGN(const auto entries, tier.list(folder));
    for (const TierEntry& entry : entries) {
      const auto file =
          parse_shard_file(entry.unfinished_name.empty() ? entry.name : entry.unfinished_name);
      if (file && file->kind == ShardFile::part && !whole_shards.contains(file->rank) &&
          is_needless(store, role, {series, write, file->rank}, lowest->newest_committed(),
                      flushed)) {
        PERDURE_TRY(tier.remove(folder + '/' + entry.name));
      }
    }
    PERDURE_TRY(tier.remove_folder(folder));
  }
  return tier.remove_folder(series_folder(series));
}

}  // namespace

std::vector<Role> spill_tiers(const Store& store) {
  std::vector<Role> roles;
  for (const Role role : store.roles()) {
    if (store.named(role) != nullptr && !store.named(role)->keep) roles.push_back(role);
  }
  return roles;
}

void remove_spilled(const Store& store, const ShardId& shard) {
  if (!probe_slot(store, shard).is(ErrorKind::not_found)) return;
  for (const Role role : spill_tiers(store)) {
    (void)store.tier(role).remove(shard_key(shard, ShardFile::part));
    (void)store.tier(role).remove_folder(write_folder(shard.series, shard.write));
  }
}

void remove_orphaned_spills(const Store& store) {
  for (const Role role : spill_tiers(store)) {
    if (store.is_shared(role) && !may_list_shared(store, store.address().ranks)) continue;
    for (const Series& series : list_all_series(store.tier(role)).value_or({})) {
      (void)sweep(store, role, series);
    }
  }
}

}  // namespace perdure
