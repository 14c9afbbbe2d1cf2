#pragma once

#include <map>
#include <span>
#include <vector>

#include "checkpoint/elastic/messages.hpp"
#include "checkpoint/elastic/shard_set.hpp"
#include "device/scan.hpp"
#include "storage/format/box.hpp"

namespace perdure {

/// Carries out one rank's plan. The methods that do so are collective, and give all ranks the same
/// outcome.
class Transfer {
 public:
  Transfer(ShardSet& shards, RankPlan plan);

  const RankPlan& plan() const { return plan_; }

  /// Reads and checks all that `fill` needs. Up to `keep_bytes` of it is kept, and not read again.
  Status check(std::uint64_t keep_bytes);
  /// Fills a buffer for each grant, which must be as that describes it.
  Status fill(std::span<std::byte* const> buffers);

 private:
  /// A region to read from one shard.
  struct Read {
    std::size_t target = 0;  ///< An index into `targets_`.
    std::uint64_t first_item = 0;
  };
  struct Piece {
    const StoredRegion* region = nullptr;
    Overlap overlap;
    std::size_t target = 0;
  };
  struct ChunkRead {
    const Piece* piece = nullptr;
    std::size_t chunk = 0;  ///< Counting from the region's first.
    std::byte* image = nullptr;
  };
  using Kept = std::map<std::size_t, Bytes>;

  std::vector<std::uint32_t> needed_shards() const;
  Result<std::vector<Piece>> pieces_of(const ShardReader& reader) const;
  std::size_t threads_for(std::size_t chunks) const;
  Status check_shard(ShardReader& reader, std::uint64_t& keep_bytes);
  Status fill_from(ShardReader& reader, std::span<std::byte* const> buffers);
  /// Where to write parts of a target, which for one on a device is not its buffer.
  Result<std::byte*> image_of(std::size_t target, std::byte* buffer);
  Status broadcast_common(std::span<std::byte* const> buffers);

  ShardSet& shards_;
  RankPlan plan_;
  /// The grants' regions, and then the common ones that this rank has no wish for.
  std::vector<SharedInfo> targets_;
  std::vector<std::size_t> common_targets_;  ///< For each of the plan's common regions.
  std::map<std::uint32_t, std::vector<Read>> reads_;
  std::map<std::uint32_t, Kept> kept_;  ///< Checked chunks, by shard and number.
  device::Scan scan_;
  std::map<std::size_t, device::HostImage> images_;  ///< By target.
};

}  // namespace perdure
