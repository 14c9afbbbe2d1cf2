#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "checkpoint/client/chunk_ring.hpp"
#include "storage/format/manifest.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// A chunk that has left the application's memory for a tier.
struct PlacedChunk {
  std::size_t index = 0;  ///< In its manifest.
  Chunk chunk;
};

struct RingOptions {
  std::shared_ptr<const Store> store;
  MutableBytes memory;
  std::shared_ptr<void> memory_owner;
  ShardFile kind = ShardFile::part;  ///< Of the file to write.
  std::vector<WriteId> bases;
  /// Called while waiting, whenever the flush has got somewhere. An error ends the wait.
  std::function<Status()> carry_on;
};

/// Flushes chunks from a ring as they land, on a thread, into one pack on the first tier that takes
/// it. One thread uses it. Its waits end when the flush has been still for the store's timeout.
class RingFlusher {
 public:
  /// `writing` is the shard's manifest so far, and `expected` about how much is to be flushed.
  static Result<std::unique_ptr<RingFlusher>> open(RingOptions options, const Manifest& writing,
                                                   std::uint64_t expected);
  /// Drops the pack unless it is finished. A thread that is held up is left behind.
  ~RingFlusher();
  RingFlusher(const RingFlusher&) = delete;
  RingFlusher& operator=(const RingFlusher&) = delete;

  /// Unset if no tier would take the pack, in which case nothing ever leaves the ring.
  std::optional<Role> role() const;
  /// The packs that reused chunks are in.
  const std::vector<PackRef>& packs() const;
  std::optional<Chunk> find_reusable(const ChunkKey& key) const;

  /// Where in the memory a chunk can go, if anywhere. Fails once the flush has.
  Result<std::optional<std::uint64_t>> room_for(std::uint32_t size);
  void land(LandedChunk chunk);
  std::uint64_t unflushed();
  /// Returns when some chunk has left the ring, or after a moment.
  Status wait_a_little();

  struct Outcome {
    std::vector<PlacedChunk> flushed;
    std::vector<LandedChunk> left;
  };
  /// Ends the flushing: at once, or with `drain` when the ring is empty.
  Result<Outcome> stop(bool drain);
  /// After stop: makes the pack visible and durable, and returns its size.
  Result<std::uint64_t> finish(std::vector<Manifest> manifests, ChunkList loose);

 private:
  class State;
  explicit RingFlusher(std::shared_ptr<State> state, std::function<Status()> carry_on);
  Status wait_until(const std::function<bool()>& condition, Duration at_most);

  std::shared_ptr<State> state_;
  std::function<Status()> carry_on_;
  std::uint64_t seen_progress_ = 0;
  Duration still_for_{0};
  std::jthread thread_;
};

}  // namespace perdure
