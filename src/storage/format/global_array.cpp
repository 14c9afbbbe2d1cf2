#include "storage/format/global_array.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perdure {
namespace {

Error unlike_parts(const GlobalArray::Part& one, const GlobalArray::Part& other) {
  return make_error(ErrorKind::mismatch, "rank {} has {}, but rank {} has {}", one.rank,
                    describe_layout(one.info), other.rank, describe_layout(other.info));
}

std::string describe_cell(const RegionInfo& region, const Extents& cell) {
  if (region.distribution == Distribution::list) return fmt::format("item {}", cell.front());
  return fmt::format("cell [{}]", fmt::join(cell, ", "));
}

}  // namespace

bool are_boxes_of_one_array(const RegionInfo& one, const RegionInfo& other) {
  return one.has_same_elements(other) && one.is_box() && one.global_shape == other.global_shape;
}

bool have_same_items(const RegionInfo& one, const RegionInfo& other) {
  return one.has_same_elements(other) && one.kind == RegionKind::array && !one.is_box() &&
         !other.is_box() && !one.shape.empty() && one.shape.size() == other.shape.size() &&
         std::equal(one.shape.begin() + 1, one.shape.end(), other.shape.begin() + 1);
}

Result<GlobalArray> GlobalArray::of_boxes(std::vector<Part> parts) {
  const RegionInfo& first = parts.front().info;
  std::vector<Box> boxes;
  boxes.reserve(parts.size());
  for (const Part& part : parts) {
    if (!are_boxes_of_one_array(first, part.info)) return unlike_parts(parts.front(), part);
    boxes.push_back(box_of(part.info));
  }
  BoxIndex index(std::move(boxes));
  if (const auto clash = index.find_overlap()) {
    return make_error(ErrorKind::mismatch, "ranks {} and {} overlap at {}", parts[clash->one].rank,
                      parts[clash->other].rank, describe_cell(first, clash->cell));
  }
  if (const auto gap = index.find_gap(first.global_shape)) {
    return make_error(ErrorKind::mismatch, "the ranks leave a gap at {}",
                      describe_cell(first, *gap));
  }
  return GlobalArray(std::move(parts), std::move(index));
}

Result<GlobalArray> GlobalArray::of_lists(std::vector<Part> parts) {
  std::uint64_t total = 0;
  for (const Part& part : parts) {
    if (!have_same_items(parts.front().info, part.info)) return unlike_parts(parts.front(), part);
    if (__builtin_add_overflow(total, part.info.shape[0], &total)) {
      return Error{ErrorKind::mismatch, "the number of items overflows"};
    }
  }
  std::uint64_t first = 0;
  for (Part& part : parts) {
    part.info = list_as_box(std::move(part.info), first, total);
    first += part.info.shape[0];
  }
  return of_boxes(std::move(parts));
}

std::vector<const GlobalArray::Part*> GlobalArray::parts_in(const Box& box) const {
  std::vector<const Part*> found;
  for (const std::size_t index : index_.meeting(box)) found.push_back(&parts_[index]);
  return found;
}

}  // namespace perdure
