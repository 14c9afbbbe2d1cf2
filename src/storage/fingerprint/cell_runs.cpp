#include "storage/fingerprint/cell_runs.hpp"

#include <algorithm>

#include "storage/format/box.hpp"

namespace perdure {

void for_each_run(const RegionInfo& region, std::uint64_t first, std::uint64_t count,
                  const std::function<void(const CellRun&)>& visit) {
  if (count == 0) return;
  if (!region.is_box() && !region.has_ghosts()) return visit({0, first, count});
  const Box box = box_of(region);
  const Extents& global = region.is_box() ? region.global_shape : box.shape;
  const Extents before = region.has_ghosts() ? region.ghosts_before : Extents(global.size());

  // A row takes in the last axes, as far as the region has the whole of them.
  std::size_t along = global.size() - 1;
  std::uint64_t inner = 1;
  for (; along > 0 && region.shape[along] == global[along] && box.shape[along] == global[along];
       --along) {
    inner *= global[along];
  }
  const std::uint64_t row_cells = region.shape[along] * inner;
  const std::uint64_t end = first + count;
  for (std::uint64_t row = first / row_cells; row * row_cells < end; ++row) {
    std::uint64_t index = box.start[along] * inner;
    std::uint64_t stride = global[along] * inner;
    std::uint64_t rest = row;
    bool is_ghost = false;
    for (std::size_t axis = along; axis-- > 0; rest /= region.shape[axis]) {
      const std::uint64_t at = rest % region.shape[axis];
      is_ghost |= at < before[axis] || at - before[axis] >= box.shape[axis];
      index += (box.start[axis] + at - before[axis]) * stride;
      stride *= global[axis];
    }
    const std::uint64_t start = row * row_cells + before[along] * inner;
    const std::uint64_t from = std::max(start, first);
    const std::uint64_t to = std::min(start + box.shape[along] * inner, end);
    if (!is_ghost && from < to) visit({from - first, index + from - start, to - from});
  }
}

}  // namespace perdure
