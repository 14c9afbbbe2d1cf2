#pragma once

#include <cstdint>
#include <functional>

#include "storage/format/region.hpp"

namespace perdure {

/// Cells that follow one another both in a region and in its global array.
struct CellRun {
  std::uint64_t offset = 0;  ///< From the first cell that was asked for.
  std::uint64_t index = 0;   ///< In the global array, in C order.
  std::uint64_t count = 0;
};

/// Goes through `count` of a region's cells from number `first`, leaving out the ghosts. A region
/// that isn't a box is its own global array.
void for_each_run(const RegionInfo& region, std::uint64_t first, std::uint64_t count,
                  const std::function<void(const CellRun&)>& visit);

}  // namespace perdure
