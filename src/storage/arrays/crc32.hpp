#pragma once

// The checksum of zip archives.

#include <cstdint>
#include <map>

#include "base/bytes.hpp"

namespace perdure::arrays {

/// Of the bytes that gave `before`, and then these.
std::uint32_t crc32_of(ByteView bytes, std::uint32_t before = 0);

/// Puts the checksum of a whole together from its ranges, in any order and with any overlap.
class CrcTally {
 public:
  explicit CrcTally(std::uint64_t size) : size_(size), missing_(size) {}

  /// `crc` is that of `bytes`, so that a caller can compute it outside its lock.
  void add(std::uint64_t offset, ByteView bytes, std::uint32_t crc);

  bool is_whole() const { return missing_ == 0; }
  /// Requires is_whole.
  std::uint32_t crc() const { return crc_; }
  /// How many separate ranges it has to remember.
  std::size_t ranges() const { return ends_.size(); }

 private:
  std::uint64_t size_;
  std::uint64_t missing_;
  std::uint32_t crc_ = 0;
  std::map<std::uint64_t, std::uint64_t> ends_;  ///< By their starts.
};

}  // namespace perdure::arrays
