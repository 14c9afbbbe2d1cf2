#pragma once

#include <memory>
#include <span>

#include "checkpoint/client/membership.hpp"
#include "checkpoint/client/session.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {

/// Knows what has changed in the application's memory since each slot last held it, so that a
/// checkpoint need copy only that.
class Changes {
 public:
  explicit Changes(const Membership& member);

  /// From here until `keep`, nothing is known about the slot's contents.
  void begin(const ShardId& shard, const std::shared_ptr<SlotFile>& slot);
  /// Makes the slot have a whole region, at the offsets of its `chunks`, which are adjacent. A
  /// chunk that isn't copied may be given the hash that it has had.
  void copy(const RegionData& region, std::span<Chunk> chunks);
  /// The slot has been published, and all its data came through `copy`.
  void keep();

 private:
  std::weak_ptr<SlotFile> slot_;
};

}  // namespace perdure
