#pragma once

// Takes shards from one tier of a store to another.

#include <functional>
#include <span>
#include <vector>

#include "storage/store/shard_copy.hpp"

namespace perdure {

/// Called between chunks, to report progress or to pause.
using BetweenChunks = std::function<void()>;

/// A smaller shard is written whole, which costs less than looking at its base.
inline constexpr std::uint64_t least_incremental_shard = 64 * kib;

struct ShardToFlush {
  ShardCopy* source = nullptr;
  std::vector<WriteId> bases;  ///< The earlier writes to build on, best first.
};

/// Writes shards of one write to the tier `target` as one pack, checking or hashing each chunk on
/// the way. Their ranks rise, and are those of a name that `aggregate` gave.
Status flush_shards(const Store& store, std::span<const ShardToFlush> shards, Role target,
                    const BetweenChunks& between = {});

/// The same for one shard.
Status copy_shard(const Store& store, ShardCopy& source, Role target,
                  const BetweenChunks& between = {}, std::vector<WriteId> bases = {});

/// Shows a shard to the modules that observe. A flush from staging starts with this.
Status observe_shard(const Store& store, ShardCopy& source, const BetweenChunks& between = {});

}  // namespace perdure
