#pragma once

#include "storage/store/shard_reader.hpp"

namespace perdure {

/// Whether one of this node's own tiers has a shard.
bool is_at_home(const Store& store, const ShardId& shard);

/// Stores a shard, from wherever it is read, on this node's parity_role. In staging it is as if a
/// dead job had left it.
Status bring_home(const Store& store, ShardReader& reader, std::size_t threads);

}  // namespace perdure
