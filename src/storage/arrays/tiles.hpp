#pragma once

// Cuts arrays into boxes that fit a buffer.

#include <cstdint>
#include <vector>

#include "storage/format/box.hpp"

namespace perdure {

/// 1 for a scalar.
std::uint64_t cells_in(const Extents& shape);
Box whole_box(const Extents& shape);

/// The cell that is number `index` in C order.
Extents cell_at(const Extents& shape, std::uint64_t index);

/// The `count` cells from number `first` in C order, as a few boxes in that order.
std::vector<Box> boxes_of_range(const Extents& shape, std::uint64_t first, std::uint64_t count);

/// Covers a box with tiles, in C order.
class Tiles {
 public:
  /// A tile has up to `most_cells`, or is one `grain` if that is larger. See Array::grain.
  Tiles(Box box, std::uint64_t most_cells, const Extents& grain = {});

  std::uint64_t size() const { return cells_in(counts_); }
  Box operator[](std::uint64_t index) const;

 private:
  Box box_;
  Extents tile_;
  Extents counts_;
};

}  // namespace perdure
