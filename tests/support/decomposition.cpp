#include "support/decomposition.hpp"

#include <algorithm>

namespace perdure {

std::uint64_t up_to(std::mt19937_64& random, std::uint64_t most) { return random() % (most + 1); }

std::vector<Box> random_boxes(std::mt19937_64& random, const Extents& shape, std::size_t count) {
  std::vector<Box> boxes{{Extents(shape.size()), shape}};
  while (boxes.size() < count) {
    Box& cut = boxes[up_to(random, boxes.size() - 1)];
    const std::size_t axis = up_to(random, shape.size() - 1);
    Box rest = cut;
    cut.shape[axis] = up_to(random, cut.shape[axis]);
    rest.start[axis] += cut.shape[axis];
    rest.shape[axis] -= cut.shape[axis];
    boxes.push_back(std::move(rest));
  }
  std::ranges::shuffle(boxes, random);
  return boxes;
}

RegionInfo region_around(const Box& box, const Extents& global, std::mt19937_64& random,
                         std::uint64_t most_ghosts) {
  RegionInfo region{"u", RegionKind::array, ElementType::uint64, 8, box.shape, global, box.start};
  for (std::size_t axis = 0; axis < global.size() && most_ghosts > 0; ++axis) {
    region.shape[axis] += region.ghosts_before.emplace_back(up_to(random, most_ghosts));
    region.shape[axis] += region.ghosts_after.emplace_back(up_to(random, most_ghosts));
  }
  return region;
}

std::vector<std::uint64_t> elements_of(const RegionInfo& region,
                                       const std::function<std::uint64_t(std::uint64_t)>& of_cell,
                                       std::uint64_t ghost) {
  std::vector<std::uint64_t> elements(region.size_bytes() / region.element_size);
  for (std::size_t index = 0; index < elements.size(); ++index) {
    std::uint64_t rest = index;
    std::uint64_t position = 0;
    std::uint64_t stride = 1;
    bool is_ghost = false;
    for (std::size_t axis = region.shape.size(); axis-- > 0;) {
      const std::uint64_t local = rest % region.shape[axis];
      const std::uint64_t before = region.has_ghosts() ? region.ghosts_before[axis] : 0;
      const std::uint64_t after = region.has_ghosts() ? region.ghosts_after[axis] : 0;
      is_ghost = is_ghost || local < before || local >= region.shape[axis] - after;
      position += (region.offset[axis] + local - before) * stride;
      stride *= region.global_shape[axis];
      rest /= region.shape[axis];
    }
    elements[index] = is_ghost ? ghost : of_cell(position);
  }
  return elements;
}

}  // namespace perdure
