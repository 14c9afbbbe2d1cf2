#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "storage/format/box.hpp"

namespace perdure {

/// Counts the bytes that are read from files and tiers.
using ReadMeter = std::shared_ptr<std::atomic<std::uint64_t>>;

/// A whole array, wherever and however it is stored. Thread-safe.
class Array {
 public:
  virtual ~Array() = default;

  /// Its name, kind, type and shape. It is neither a box nor a list.
  virtual const RegionInfo& info() const = 0;
  /// Fills `into`, which has just the room, with the cells of a box: little-endian, in C order, and
  /// with 0 or 1 for a boolean from a file. A scalar's box has no dimensions. The memory that this
  /// takes doesn't grow with the array.
  virtual Status read(const Box& box, MutableBytes into) = 0;
  /// A box that is cheap to read at multiples of its shape, such as a chunk of HDF5, or a long
  /// column of an array in Fortran's order. Empty if long rows are best.
  virtual Extents grain() const { return {}; }
};

}  // namespace perdure
