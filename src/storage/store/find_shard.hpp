#pragma once

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// The file with a shard's manifest on one tier, which other ranks may share; or `not_found`. It
/// lists the write's folder only if the names that this node would have given it aren't there.
Result<ShardFileName> find_shard(const Store& store, Role role, const ShardId& shard);

Result<bool> has_shard(const Store& store, Role role, const ShardId& shard);

/// For a shard that no tier has.
Error missing_shard(const Store& store, const ShardId& shard);

}  // namespace perdure
