#include "checkpoint/elastic/census.hpp"

#include <algorithm>

namespace perdure {
namespace {

SharedInfo whole_array_of(RegionInfo box) {
  box.shape = box.global_shape;
  box.offset.assign(box.shape.size(), 0);
  box.ghosts_before = box.ghosts_after = {};
  return std::make_shared<const RegionInfo>(std::move(box));
}

/// What all ranks see alike of a region that isn't a list, if anything.
std::optional<Grant> view_for_all(std::span<const Holding> holders, std::uint32_t writers,
                                  bool same_ranks) {
  const Holding& first = holders.front();
  if (is_stored_once(holders)) return Grant{first.info, {}, true};
  if (same_ranks) return std::nullopt;
  if (first.info->is_box()) return Grant{whole_array_of(*first.info)};
  if (first.shard != 0) return std::nullopt;
  return Grant{first.info, {}, holders.size() == writers && first_to_differ(holders) == nullptr};
}

}  // namespace

Census::Census(std::uint32_t ranks, std::vector<Holding> holdings) : ranks_(ranks) {
  std::ranges::stable_sort(holdings, {}, &Holding::shard);
  for (Holding& holding : holdings) {
    std::vector<Holding>& holders = holders_[holding.info->name];
    if (holders.empty()) names_.push_back(holding.info->name);
    holders.push_back(std::move(holding));
  }
}

std::span<const Holding> Census::holders(std::string_view name) const {
  const auto found = holders_.find(name);
  return found == holders_.end() ? std::span<const Holding>() : found->second;
}

const Holding* holding_of(std::span<const Holding> holders, std::uint32_t shard) {
  const auto found = std::ranges::lower_bound(holders, shard, {}, &Holding::shard);
  return found != holders.end() && found->shard == shard ? &*found : nullptr;
}

bool is_stored_once(std::span<const Holding> holders) {
  return holders.size() == 1 && holders.front().info->distribution == Distribution::replicated;
}

const Holding* first_to_differ(std::span<const Holding> holders) {
  const Holding& first = holders.front();
  for (const Holding& other : holders) {
    if (other.digest != first.digest || other.info->shape != first.info->shape ||
        !other.info->has_same_elements(*first.info)) {
      return &other;
    }
  }
  return nullptr;
}

std::vector<GlobalArray::Part> parts_of(std::span<const Holding> holders) {
  std::vector<GlobalArray::Part> parts;
  parts.reserve(holders.size());
  for (const Holding& holder : holders) parts.push_back({holder.shard, *holder.info});
  return parts;
}

ItemRange even_share(std::uint64_t total, std::uint64_t index, std::uint64_t takers) {
  const std::uint64_t extra = total % takers;
  return {index * (total / takers) + std::min(index, extra),
          total / takers + (index < extra ? 1 : 0)};
}

ItemRange own_share(const GlobalArray& list, std::uint32_t shard) {
  const auto part = std::ranges::lower_bound(list.parts(), shard, {}, &GlobalArray::Part::rank);
  if (part == list.parts().end()) return {list.shape()[0], 0};
  return {part->info.offset[0], part->rank == shard ? part->info.shape[0] : 0};
}

RegionInfo range_as_box(RegionInfo items, ItemRange range, std::uint64_t total) {
  items.shape[0] = range.count;
  return list_as_box(std::move(items), range.first, total);
}

std::vector<RankPlan> plan_views(const Census& census, std::uint32_t ranks) {
  const bool same_ranks = ranks == census.ranks();
  std::vector<RankPlan> views(ranks);
  for (const std::string& name : census.names()) {
    const std::span<const Holding> holders = census.holders(name);
    if (holders.front().info->distribution != Distribution::list) {
      if (const auto view = view_for_all(holders, census.ranks(), same_ranks)) {
        for (RankPlan& plan : views) plan.grants.push_back(*view);
      }
      continue;
    }
    // A restore says what is wrong with a list whose parts don't go together.
    const Result<GlobalArray> list = GlobalArray::of_lists(parts_of(holders));
    for (std::uint32_t rank = 0; rank < ranks && list.ok(); ++rank) {
      const std::uint64_t total = list->shape()[0];
      const ItemRange range = same_ranks ? own_share(*list, rank) : even_share(total, rank, ranks);
      views[rank].grants.push_back(
          {std::make_shared<const RegionInfo>(range_as_box(*holders.front().info, range, total))});
    }
  }
  return views;
}

}  // namespace perdure
