#include "checkpoint/staging/kept_slots.hpp"

#include <algorithm>

#include "checkpoint/staging/leftover_parity.hpp"
#include "storage/format/parity.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

/// If more than these are passed over in a row, nothing gives way until another is complete.
constexpr std::size_t most_complete_remembered = 16;

}  // namespace

std::uint64_t KeptSlots::inherit(const Store& store, const Series& series,
                                 std::uint32_t rank_on_node, std::uint32_t ranks_on_node) {
  if (std::exchange(shelves_[series].inherited, true)) return 0;
  const std::uint64_t before = bytes_;
  Tier& tier = store.tier(Role::staging);
  const SeriesListing listing = list_writes(tier, series).value_or({});
  std::set<WriteId> redundant;
  for (const auto& [write, listed] : listing.writes) {
    if (listed.pinned || listed.marked || listing.may_pass_over(write)) continue;
    const auto parity = redundancy_files(tier, series, write).value_or({});
    if (std::ranges::count(parity, redundant_record_key(series, write)) > 0) redundant.clear();
    if (!parity.empty()) redundant.insert(write);
    // The earlier job may have had other ranks on this node, so its shards are dealt out in turn.
    std::uint32_t turn = 0;
    const auto ranks = list_shards(tier, series, write).value_or({});
    if (!ranks.empty() && (listed.committed || ranks.size() == write.ranks))
      supersede(series, write);
    for (const std::uint32_t rank : ranks) {
      if (turn++ % ranks_on_node != rank_on_node) continue;
      const ShardId shard{series, write, rank};
      const auto slot = SlotFile::probe(tier.locate(shard_key(shard, ShardFile::slot)));
      if (slot.ok() && !slot->owned) add(shard, slot->size);
    }
  }
  shelves_[series].redundant = std::move(redundant);
  return bytes_ - before;
}

void KeptSlots::add(const ShardId& shard, std::uint64_t size) {
  if (shelves_[shard.series].sizes.try_emplace({shard.write, shard.rank}, size).second)
    bytes_ += size;
}

void KeptSlots::supersede(const Series& series, const WriteId& complete) {
  Shelf& shelf = shelves_[series];
  shelf.complete.insert(complete);
  if (shelf.complete.size() > most_complete_remembered)
    shelf.complete.erase(shelf.complete.begin());
  shelf.redundant.clear();
}

void KeptSlots::pass_over(const Series& series, const WriteId& write) {
  Shelf& shelf = shelves_[series];
  shelf.complete.erase(write);
  for (auto slot = shelf.sizes.lower_bound({write, 0});
       slot != shelf.sizes.end() && slot->first.first == write; slot = shelf.sizes.erase(slot)) {
    bytes_ -= slot->second;
  }
}

void KeptSlots::forget(const Series& series) {
  for (const auto& [shard, size] : std::exchange(shelves_[series].sizes, {})) bytes_ -= size;
}

std::optional<ShardId> KeptSlots::find_oldest(bool spare_redundant) const {
  std::optional<ShardId> oldest;
  for (const auto& [series, shelf] : shelves_) {
    for (const auto& [slot, size] : shelf.sizes) {
      const auto& [write, rank] = slot;
      if (spare_redundant && shelf.redundant.contains(write)) continue;
      const bool is_superseded = shelf.complete.upper_bound(write) != shelf.complete.end();
      if (is_superseded && (!oldest || write < oldest->write)) oldest = {series, write, rank};
      break;
    }
  }
  return oldest;
}

std::optional<ShardId> KeptSlots::take_oldest(bool in_need) {
  std::optional<ShardId> oldest = find_oldest(/*spare_redundant=*/true);
  if (!oldest && in_need) oldest = find_oldest(/*spare_redundant=*/false);
  if (!oldest) return std::nullopt;
  bytes_ -= shelves_[oldest->series].sizes.extract({oldest->write, oldest->rank}).mapped();
  return oldest;
}

}  // namespace perdure
