#pragma once

#include <functional>
#include <random>
#include <vector>

#include "storage/format/box.hpp"

namespace perdure {

/// A number from 0 to `most`.
std::uint64_t up_to(std::mt19937_64& random, std::uint64_t most);

/// Cuts an array into that many uneven boxes, of which some may be empty, in no order.
std::vector<Box> random_boxes(std::mt19937_64& random, const Extents& shape, std::size_t count);

/// The region "u" of uint64 that holds a box, with up to `most_ghosts` ghost cells on each side.
RegionInfo region_around(const Box& box, const Extents& global, std::mt19937_64& random,
                         std::uint64_t most_ghosts);

/// The elements of such a region, cell by cell: in its box `of_cell(position in the global array)`,
/// and elsewhere `ghost`.
std::vector<std::uint64_t> elements_of(const RegionInfo& region,
                                       const std::function<std::uint64_t(std::uint64_t)>& of_cell,
                                       std::uint64_t ghost);

}  // namespace perdure
