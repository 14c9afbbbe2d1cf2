#pragma once

// What the ranks tell rank 0 before a restore, and what it answers.

#include <memory>
#include <optional>
#include <vector>

#include "storage/format/region.hpp"

namespace perdure {

using SharedInfo = std::shared_ptr<const RegionInfo>;

/// A region of a stored shard.
struct Holding {
  std::uint32_t shard = 0;
  SharedInfo info;
  Hash digest;  ///< Of its bytes, unless it is a box or a list.
};

struct ItemRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// A region that a rank wants restored.
struct Wish {
  SharedInfo info;
  bool resizable = false;
  std::optional<ItemRange> range;      ///< Of a list, if the application has chosen it.
  std::uint32_t fixed_dimensions = 0;  ///< The last so many, which resizing can't change.
};

/// A shard that has some of what a rank gets.
struct Supply {
  std::uint32_t shard = 0;
  std::uint64_t first_item = 0;  ///< Where its part of a list starts.
};

/// What a rank gets of one region.
struct Grant {
  SharedInfo info;  ///< What its buffer must be. A list is given as a box.
  std::vector<Supply> supplies;
  bool is_common = false;  ///< It is the same for all ranks, and comes from rank 0.
};

struct RankPlan {
  std::vector<Grant> grants;  ///< One for each wish.
  /// What rank 0 reads and broadcasts. Every rank has the same list.
  std::vector<Holding> common;
  bool keeps_shards = false;  ///< No rank gets anything but its own shard and what is common.
};

Bytes encode(const std::vector<Holding>& holdings);
Bytes encode(const std::vector<Wish>& wishes);
Bytes encode(const RankPlan& plan);
/// In place of a plan.
Bytes encode_refusal(const Error& error);

Result<std::vector<Holding>> decode_holdings(ByteView bytes);
Result<std::vector<Wish>> decode_wishes(ByteView bytes);
Result<RankPlan> decode_plan(ByteView bytes);

}  // namespace perdure
