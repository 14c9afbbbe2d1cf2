#pragma once

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Whether this node may list a folder, on a shared tier, that has files of that many ranks. In a
/// large job only rank 0's may.
bool may_list_shared(const Store& store, std::uint32_t ranks);

enum class Lookup : std::uint8_t {
  thorough,
  /// Lists only if may_list_shared, and so may miss a pack that other ranks than this node's share.
  frugal,
};

/// The file with a shard's manifest on one tier, which other ranks may share; or `not_found`. It
/// lists the write's folder only if the names that this node knows or would give aren't there.
Result<ShardFileName> find_shard(const Store& store, Role role, const ShardId& shard,
                                 Lookup lookup = Lookup::thorough);

Result<bool> has_shard(const Store& store, Role role, const ShardId& shard,
                       Lookup lookup = Lookup::thorough);

/// For a shard that no tier has.
Error missing_shard(const Store& store, const ShardId& shard);

}  // namespace perdure
