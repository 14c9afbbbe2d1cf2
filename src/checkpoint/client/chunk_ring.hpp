#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "storage/format/chunk.hpp"
#include "storage/format/region.hpp"

namespace perdure {

/// A chunk that lies in a ring.
struct LandedChunk {
  std::size_t index = 0;  ///< In its manifest.
  std::shared_ptr<const RegionInfo> region;
  std::uint64_t offset = 0;  ///< In the ring.
  std::uint32_t size = 0;
  Hash known_hash;  ///< All zeros if it has yet to be hashed.
};

/// Keeps track of memory that chunks enter and leave in the same order.
class ChunkRing {
 public:
  explicit ChunkRing(std::uint64_t capacity) : capacity_(capacity) {}

  /// Where a chunk of that size can go now. The place stays free until the next push.
  std::optional<std::uint64_t> room_for(std::uint32_t size) const {
    if (chunks_.empty()) return size <= capacity_ ? std::optional<std::uint64_t>(0) : std::nullopt;
    const std::uint64_t oldest = chunks_.front().offset;
    const std::uint64_t end = chunks_.back().offset + chunks_.back().size;
    const bool has_wrapped = end <= oldest;
    if (end + size <= (has_wrapped ? oldest : capacity_)) return end;
    return !has_wrapped && size <= oldest ? std::optional<std::uint64_t>(0) : std::nullopt;
  }

  void push(LandedChunk chunk) {
    bytes_ += chunk.size;
    chunks_.push_back(std::move(chunk));
  }

  void pop() {
    bytes_ -= chunks_.front().size;
    chunks_.pop_front();
  }

  /// Oldest first.
  const std::deque<LandedChunk>& chunks() const { return chunks_; }
  std::uint64_t bytes() const { return bytes_; }

 private:
  std::uint64_t capacity_;
  std::uint64_t bytes_ = 0;
  std::deque<LandedChunk> chunks_;
};

}  // namespace perdure
