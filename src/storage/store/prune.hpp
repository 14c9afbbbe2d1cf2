#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/deletion.hpp"
#include "storage/store/store.hpp"

namespace perdure {

struct PruneRequest {
  Role role = Role::persistent;
  Series series;
  /// A write that the caller knows to be complete on this tier; see plan_retention.
  WriteId anchor;
  std::uint32_t keep = 0;
  /// Writes that the caller still needs.
  std::function<bool(const WriteId&)> in_use;
  /// Also looks for what a prune that was cut short, or short of room, left in retired writes.
  bool review = false;
  std::function<void()> on_progress;
};

/// Records, durably, that a write is complete on a tier. No prune may rest on it if this fails.
Status commit_write(const Store& store, Role role, const Series& series, const WriteId& write);

/// What retention would delete. Changes nothing.
Result<std::vector<WriteId>> plan_prune(const Store& store, const PruneRequest& request);

/// Commits the anchor, and then deletes what retention allows.
Result<std::vector<WriteId>> commit_and_prune(const Store& store, const PruneRequest& request);

/// Deletes one rank's files of a write and the write's record, without regard to retention. A
/// pack that other ranks share stays, for a prune. No write may have been built on it, but for a
/// pinned one above the persistent tier.
Status remove_shard(const Store& store, Role role, const ShardId& shard);

}  // namespace perdure
