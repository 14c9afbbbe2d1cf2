#include "storage/arrays/transpose.hpp"

#include <algorithm>
#include <cstring>

#include "storage/arrays/tiles.hpp"

namespace perdure::arrays {
namespace {

struct StridedAxis {
  std::uint64_t length = 1;
  std::uint64_t from_bytes = 0;
  std::uint64_t to_bytes = 0;
};

/// Goes down a few columns at a time. Their strides are often powers of two, so that more of them
/// would evict each other from the cache.
template <std::size_t cell>
void transpose_plane(const std::byte* from, std::byte* to, StridedAxis down, StridedAxis across) {
  constexpr std::uint64_t block_columns = 8;
  constexpr std::uint64_t block_rows = 64;
  for (std::uint64_t top = 0; top < down.length; top += block_rows) {
    const std::uint64_t bottom = std::min(top + block_rows, down.length);
    for (std::uint64_t left = 0; left < across.length; left += block_columns) {
      const std::uint64_t right = std::min(left + block_columns, across.length);
      for (std::uint64_t row = top; row < bottom; ++row) {
        for (std::uint64_t column = left; column < right; ++column) {
          std::memcpy(to + row * down.to_bytes + column * across.to_bytes,
                      from + row * down.from_bytes + column * across.from_bytes, cell);
        }
      }
    }
  }
}

auto* plane_transposer(std::uint64_t cell) {
  if (cell == 1) return transpose_plane<1>;
  if (cell == 2) return transpose_plane<2>;
  if (cell == 4) return transpose_plane<4>;
  return cell == 8 ? transpose_plane<8> : transpose_plane<16>;
}

}  // namespace

void transpose(const Box& part, ByteView cells, const Box& whole, MutableBytes into) {
  const std::uint64_t cell = cells.size() / cells_in(part.shape);
  std::vector<StridedAxis> axes;
  std::byte* corner = into.data();
  std::uint64_t from_bytes = cell;
  std::uint64_t to_bytes = into.size();
  for (std::size_t axis = 0; axis < part.shape.size(); from_bytes *= part.shape[axis++]) {
    to_bytes /= whole.shape[axis];
    corner += (part.start[axis] - whole.start[axis]) * to_bytes;
    if (part.shape[axis] > 1) axes.push_back({part.shape[axis], from_bytes, to_bytes});
  }
  if (axes.size() < 2) axes.resize(2);

  const auto copy_plane = plane_transposer(cell);
  const std::uint64_t planes = cells_in(part.shape) / (axes.front().length * axes.back().length);
  for (std::uint64_t plane = 0; plane < planes; ++plane) {
    const std::byte* from = cells.data();
    std::byte* to = corner;
    std::uint64_t rest = plane;
    for (std::size_t axis = 1; axis + 1 < axes.size(); rest /= axes[axis++].length) {
      from += rest % axes[axis].length * axes[axis].from_bytes;
      to += rest % axes[axis].length * axes[axis].to_bytes;
    }
    copy_plane(from, to, axes.front(), axes.back());
  }
}

}  // namespace perdure::arrays
