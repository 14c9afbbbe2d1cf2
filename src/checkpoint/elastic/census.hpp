#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "checkpoint/elastic/messages.hpp"
#include "storage/format/global_array.hpp"

namespace perdure {

/// The regions of all shards of one write, by name.
class Census {
 public:
  Census(std::uint32_t ranks, std::vector<Holding> holdings);

  std::uint32_t ranks() const { return ranks_; }
  /// In the order of the shards, and within one in that of its manifest.
  const std::vector<std::string>& names() const { return names_; }
  /// In the order of the shards.
  std::span<const Holding> holders(std::string_view name) const;

 private:
  std::uint32_t ranks_;
  std::vector<std::string> names_;
  std::map<std::string, std::vector<Holding>, std::less<>> holders_;
};

/// Null if that shard isn't among them.
const Holding* holding_of(std::span<const Holding> holders, std::uint32_t shard);
/// Whether it is replicated, and no other rank has stored a region of its own under that name.
bool is_stored_once(std::span<const Holding> holders);
/// The first whose shape or bytes aren't those of the first of all, or else null.
const Holding* first_to_differ(std::span<const Holding> holders);
std::vector<GlobalArray::Part> parts_of(std::span<const Holding> holders);

/// The share of `total` items that falls to taker number `index` of `takers`.
ItemRange even_share(std::uint64_t total, std::uint64_t index, std::uint64_t takers);
/// The items that a shard has of a list. One that has none gets an empty range.
ItemRange own_share(const GlobalArray& list, std::uint32_t shard);
/// That range of a list, as a box. `items` describes any part of it.
RegionInfo range_as_box(RegionInfo items, ItemRange range, std::uint64_t total);

/// What each of `ranks` ranks sees of the write beyond its own shard, as grants with no supplies.
std::vector<RankPlan> plan_views(const Census& census, std::uint32_t ranks);

}  // namespace perdure
