#pragma once

#include <functional>
#include <memory>
#include <span>

#include "checkpoint/client/changes.hpp"
#include "checkpoint/client/overflow.hpp"
#include "checkpoint/client/session.hpp"
#include "checkpoint/staging/slot_pool.hpp"

namespace perdure {

/// A generous size for the slot of a checkpoint.
std::uint64_t slot_size_for(std::uint64_t bytes, std::size_t regions);

/// Where a shard is once its checkpoint returns.
struct WrittenShard {
  Role role = Role::staging;
  std::shared_ptr<SlotFile> slot;  ///< If it is in staging; borrowed from the pool.
  std::uint64_t bytes = 0;
  std::uint64_t unflushed = 0;  ///< Of those, about how many the next tier lacks.
};

/// Copies one shard into the pool's current slot. What doesn't fit goes on to other tiers before
/// the checkpoint returns, so the shard is then as safe as one that did fit.
class ShardWriter {
 public:
  /// `likely_size` is that of the slot needed, or 0 if it isn't known.
  ShardWriter(OverflowContext context, SlotPool& pool, Changes& changes, Manifest manifest,
              std::uint64_t likely_size);
  /// Gives the slot back unless it was published.
  ~ShardWriter();
  ShardWriter(const ShardWriter&) = delete;
  ShardWriter& operator=(const ShardWriter&) = delete;

  /// Makes room for that much more, and says whether it will all be a copy in memory.
  bool reserve(std::uint64_t bytes, std::size_t regions);
  /// After reserve.
  Status add(std::span<const RegionData> regions, std::size_t threads);
  Status add_file(std::shared_ptr<const RegionInfo> info, File& file, const std::string& path);
  Result<WrittenShard> finish();

 private:
  /// Adds a region and its chunks to the manifest. If it fits they have places.
  void enter(std::shared_ptr<const RegionInfo> info);
  Status copy_into_slot(std::span<const RegionData> regions, std::size_t threads);
  Status open_overflow();
  bool is_probably_whole() const;
  void drop_replaced_regions();
  Result<WrittenShard> publish(std::uint64_t unflushed);
  Result<WrittenShard> write_without_staging();

  OverflowContext context_;
  const Store& store_;
  SlotPool& pool_;
  Changes& changes_;
  Manifest manifest_;
  std::uint64_t likely_size_;
  std::size_t batches_ = 0;
  std::shared_ptr<SlotFile> slot_;
  std::uint64_t data_end_ = SlotFile::data_offset;
  std::uint64_t data_limit_ = 0;  ///< Leaves room for the manifest.
  std::uint64_t total_bytes_ = 0;
  Status shortage_;  ///< Why the slot isn't large enough.
  std::unique_ptr<Overflow> overflow_;
};

}  // namespace perdure
