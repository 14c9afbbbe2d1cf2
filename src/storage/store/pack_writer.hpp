#pragma once

#include <memory>
#include <span>

#include "storage/format/manifest.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// Writes one pack to a tier. Destroying it before finish leaves nothing behind.
class PackWriter {
 public:
  /// `expected_size` is that of the chunks, at a guess. `synced` as in PutOptions.
  static Result<PackWriter> begin(Tier& tier, const std::string& key, std::uint64_t expected_size,
                                  bool synced = true);

  /// Adds a chunk, and returns its offset. `stable` as in ObjectWriter::append_stable.
  Result<std::uint64_t> add(ByteView chunk, bool stable);
  /// Adds the index, and makes the pack visible and durable. See PackIndex.
  Status finish(std::span<const Manifest> manifests, const ChunkList& loose = {});
  /// Of all that has been added, and after finish of the whole pack.
  std::uint64_t size() const { return size_; }

 private:
  explicit PackWriter(std::unique_ptr<ObjectWriter> object) : object_(std::move(object)) {}
  Status write_run();

  std::unique_ptr<ObjectWriter> object_;
  std::uint64_t size_ = 0;
  ByteView run_;  ///< Stable chunks that are adjacent in memory, not yet passed on.
};

}  // namespace perdure
