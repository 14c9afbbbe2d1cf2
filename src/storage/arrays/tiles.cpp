#include "storage/arrays/tiles.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace perdure {

std::uint64_t cells_in(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

Box whole_box(const Extents& shape) { return {Extents(shape.size()), shape}; }

Extents cell_at(const Extents& shape, std::uint64_t index) {
  Extents cell(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    cell[axis] = index % shape[axis];
  }
  return cell;
}

std::vector<Box> boxes_of_range(const Extents& shape, std::uint64_t first, std::uint64_t count) {
  std::vector<Box> boxes;
  while (count > 0) {
    Box box{cell_at(shape, first), Extents(shape.size(), 1)};
    std::uint64_t cells = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      box.shape[axis] = std::min(shape[axis] - box.start[axis], count / cells);
      cells *= box.shape[axis];
      if (box.shape[axis] != shape[axis]) break;
    }
    boxes.push_back(std::move(box));
    first += cells;
    count -= cells;
  }
  return boxes;
}

Tiles::Tiles(Box box, std::uint64_t most_cells, const Extents& grain)
    : box_(std::move(box)), tile_(grain), counts_(box_.shape.size()) {
  if (box_.is_empty()) return;
  tile_.resize(box_.shape.size(), 1);
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    tile_[axis] = std::clamp<std::uint64_t>(tile_[axis], 1, box_.shape[axis]);
  }
  for (std::size_t axis = tile_.size(); axis-- > 0;) {
    const std::uint64_t times = std::max<std::uint64_t>(1, most_cells / cells_in(tile_));
    tile_[axis] = std::min(tile_[axis] * times, box_.shape[axis]);
    counts_[axis] = (box_.shape[axis] - 1) / tile_[axis] + 1;
  }
}

Box Tiles::operator[](std::uint64_t index) const {
  Box tile{cell_at(counts_, index), tile_};
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    const std::uint64_t start = tile.start[axis] * tile_[axis];
    tile.start[axis] = box_.start[axis] + start;
    tile.shape[axis] = std::min(tile_[axis], box_.shape[axis] - start);
  }
  return tile;
}

}  // namespace perdure
