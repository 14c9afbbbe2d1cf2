#pragma once

#include <memory>
#include <string>

#include "storage/store/store.hpp"

namespace perdure::tables {

/// Byte-addressable memory that outlives its user. Of what has been written since the last fence, a
/// crash may keep any part, but never splits an aligned word of 8 bytes. One thread uses it at a
/// time, and fences what it has written before another does.
class Cells {
 public:
  virtual ~Cells() = default;

  virtual Level level() const = 0;
  virtual std::uint64_t size() const = 0;
  /// Adds zeros, unless it is that large. The new size survives a crash.
  virtual Status grow_to(std::uint64_t size) = 0;

  virtual void read(std::uint64_t offset, MutableBytes into) const = 0;
  virtual void prefetch(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}
  virtual void write(std::uint64_t offset, ByteView bytes) = 0;
  virtual void write_word(std::uint64_t offset, std::uint64_t word) = 0;
  virtual void fence() = 0;
};

/// For the implementations that have addresses.
inline void prefetch_lines(const std::byte* start, std::uint64_t size) {
  constexpr std::uint64_t line = 64;
  for (std::uint64_t at = 0; at < std::min(size + line - 1, 8 * line); at += line) {
    __builtin_prefetch(start + at);
  }
}

}  // namespace perdure::tables
