#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "storage/store/shard_copy.hpp"

namespace perdure {

/// One shard, read from the fastest tier that has it. Every byte that it hands out is checked, and
/// a damaged chunk is taken from another tier, with a warning. `store` must outlive it.
class ShardReader {
 public:
  /// Opens the shard on other nodes, which is tried before the persistent tier.
  using Elsewhere = std::function<Result<std::unique_ptr<ShardCopy>>()>;

  /// `not_found` if no tier has the shard. Reads use up to `threads` threads.
  static Result<std::unique_ptr<ShardReader>> open(const Store& store, const ShardId& shard,
                                                   std::size_t threads = 1,
                                                   Elsewhere elsewhere = {});

  const Manifest& manifest() const { return first_->manifest(); }
  /// The tier that it reads first.
  Role role() const { return first_->role(); }
  /// Null if there is no such region.
  const StoredRegion* find_region(std::string_view name) const;

  /// Each `read` calls `begin`, and keeps what it returns until it ends.
  void around_reads(std::function<std::shared_ptr<void>()> begin) {
    begin_read_ = std::move(begin);
  }

  /// Checks that every chunk can be read.
  Status check();

  struct Target {
    const StoredRegion* region = nullptr;  ///< One of manifest().regions.
    std::byte* memory = nullptr;           ///< With room for the whole region; maybe on a device.
  };
  /// Copies regions out. On failure the targets may hold some of their chunks.
  Status read(std::span<const Target> targets);
  /// Passes a region to `consume` in order, piece by piece.
  Status stream(const StoredRegion& region, const std::function<Status(ByteView)>& consume);

  /// As ShardCopy::read_chunk, trying each copy in turn.
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer);

 private:
  ShardReader(const Store& store, std::unique_ptr<ShardCopy> first, std::size_t threads,
              Elsewhere elsewhere);
  const std::vector<std::unique_ptr<ShardCopy>>& other_copies();
  std::size_t threads_for(std::uint64_t bytes) const;

  const Store& store_;
  std::unique_ptr<ShardCopy> first_;
  std::size_t threads_;
  Elsewhere elsewhere_;
  std::function<std::shared_ptr<void>()> begin_read_;
  std::unordered_map<std::string_view, const StoredRegion*> regions_;
  std::once_flag others_opened_;
  std::vector<std::unique_ptr<ShardCopy>> others_;
  std::once_flag warned_;
};

}  // namespace perdure
