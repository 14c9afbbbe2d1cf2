#pragma once

#include <functional>
#include <memory>

#include "storage/store/shard_copy.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {

/// Writes one pack to a tier. Destroying it before finish leaves nothing behind.
class PackWriter {
 public:
  static Result<PackWriter> begin(Tier& tier, const std::string& key, std::uint64_t expected_size);

  /// Adds a chunk, and returns its offset. `stable` as in ObjectWriter::append_stable.
  Result<std::uint64_t> add(ByteView chunk, bool stable);
  /// Adds the index, and makes the pack visible and durable.
  Status finish(std::span<const Manifest> manifests);

 private:
  explicit PackWriter(std::unique_ptr<ObjectWriter> object) : object_(std::move(object)) {}
  Status write_run();

  std::unique_ptr<ObjectWriter> object_;
  std::uint64_t size_ = 0;
  ByteView run_;  ///< Stable chunks that are adjacent in memory, not yet passed on.
};

/// Called between chunks, to report progress or to pause.
using BetweenChunks = std::function<void()>;

/// Writes a shard to the tier `target`, checking or hashing each chunk on the way. Chunks that
/// are in another pack on that tier stay there.
Status copy_shard(const Store& store, ShardCopy& source, Role target,
                  const BetweenChunks& between = {});

/// Writes a shard to `target` as one pack, from whichever copy of each chunk is sound.
Status rewrite_shard(const Store& store, ShardReader& source, Role target);

}  // namespace perdure
