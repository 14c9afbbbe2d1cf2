#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "checkpoint/client/placement.hpp"
#include "checkpoint/client/ring_flusher.hpp"
#include "storage/store/chunk_encoder.hpp"

namespace perdure {

/// One checkpoint's part on a tier that takes what staging can't. The part is as safe as a slot,
/// and no safer: it isn't synced, and it goes once the shard has been flushed.
class Spill {
 public:
  /// Takes this rank's share of the room that the tier has now. `store` must outlive it.
  Spill(const Store& store, Role role);

  Role role() const { return role_; }
  /// It has no room once it has been closed or dropped.
  std::uint64_t room() const { return room_; }
  SpillFacts facts() const;
  bool is_open() const { return pack_.has_value(); }

  /// `writing` is the shard's manifest so far.
  Status add(const Manifest& writing, std::size_t index, ByteView raw, const Hash& hash);
  /// Makes the part visible.
  Status close();
  /// After a failure: gives up the part, and returns the chunks that were in it.
  std::vector<PlacedChunk> drop();

  /// After close: the chunks in the part, and its size.
  const std::vector<PlacedChunk>& placed() const { return placed_; }
  std::uint64_t size() const { return size_; }

 private:
  const Store& store_;
  Role role_;
  std::uint64_t room_;
  std::optional<PackWriter> pack_;
  std::unique_ptr<ChunkEncoder> encoder_;
  EncodedChunk encoded_;
  ChunkList contents_;
  std::vector<PlacedChunk> placed_;
  std::uint64_t size_ = 0;
};

/// One for each such tier, in their order.
std::vector<Spill> spills_of(const Store& store);
std::vector<SpillFacts> facts_of(const std::vector<Spill>& spills);

}  // namespace perdure
