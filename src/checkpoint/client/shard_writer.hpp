#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "checkpoint/client/changes.hpp"
#include "checkpoint/client/session.hpp"
#include "checkpoint/staging/slot_pool.hpp"
#include "storage/store/chunk_encoder.hpp"

namespace perdure {

/// A generous size for the slot of a checkpoint.
std::uint64_t slot_size_for(std::uint64_t bytes, std::size_t regions);

/// Where a shard is once its checkpoint returns.
struct WrittenShard {
  Role role = Role::staging;
  std::shared_ptr<SlotFile> slot;  ///< If it is in staging; borrowed from the pool.
  std::uint64_t bytes = 0;
};

/// Copies one shard into the pool's current slot. What doesn't fit streams on to the next tier, in
/// the caller's thread, so the shard is as safe on return as one that did fit.
class ShardWriter {
 public:
  /// `carry_on` is called between slow steps, and may stop the writing with an error.
  ShardWriter(const Store& store, SlotPool& pool, Changes& changes, Manifest manifest,
              std::function<Status()> carry_on);
  /// Gives the slot back unless it was published.
  ~ShardWriter() { pool_.give_back(); }
  ShardWriter(const ShardWriter&) = delete;
  ShardWriter& operator=(const ShardWriter&) = delete;

  /// Makes room for that much more, and says whether it will all be a copy in memory.
  bool reserve(std::uint64_t bytes, std::size_t regions);
  /// After reserve.
  Status add(std::span<const RegionData> regions);
  Status add_file(std::shared_ptr<const RegionInfo> info, File& file, const std::string& path);
  Result<WrittenShard> finish();

 private:
  void begin_region(std::shared_ptr<const RegionInfo> info);
  MutableBytes take_from_slot(std::uint64_t size);
  Status spill(ByteView chunk);
  Status open_spill();
  void drop_replaced_regions();
  Result<WrittenShard> write_without_staging();

  const Store& store_;
  SlotPool& pool_;
  Changes& changes_;
  std::function<Status()> carry_on_;
  Manifest manifest_;
  std::size_t batches_ = 0;
  std::shared_ptr<SlotFile> slot_;
  std::uint64_t data_end_ = SlotFile::data_offset;
  std::uint64_t data_limit_ = 0;  ///< Leaves room for the manifest.
  std::uint64_t total_bytes_ = 0;
  std::uint64_t left_in_batch_ = 0;
  Status shortage_;  ///< Why the slot isn't larger.
  Bytes spilled_chunk_;
  std::optional<PackWriter> spill_;
  std::optional<ChunkEncoder> encoder_;
  EncodedChunk encoded_;
  ChunkList spilled_;
  Role spill_role_ = Role::persistent;
};

}  // namespace perdure
