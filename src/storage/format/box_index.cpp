#include "storage/format/box_index.hpp"

#include <algorithm>

namespace perdure {
namespace {

/// A box of a region has under 2^63 cells, so no sum of them overflows this.
using CellCount = __uint128_t;

CellCount cells_in(const Box& box) {
  if (box.is_empty()) return 0;
  CellCount cells = 1;
  for (const std::uint64_t extent : box.shape) {
    if (__builtin_mul_overflow(cells, extent, &cells)) return ~CellCount{0};
  }
  return cells;
}

}  // namespace

BoxIndex::BoxIndex(std::vector<Box> boxes) : boxes_(std::move(boxes)) {
  std::vector<std::size_t> members;
  for (std::size_t index = 0; index < boxes_.size(); ++index) {
    if (!boxes_[index].is_empty()) members.push_back(index);
  }
  if (!members.empty()) add_subtree(members);
}

void BoxIndex::add_subtree(std::span<std::size_t> members) {
  Box bounds = boxes_[members.front()];
  std::size_t split_axis = 0;
  std::uint64_t widest = 0;
  for (std::size_t axis = 0; axis < bounds.shape.size(); ++axis) {
    std::uint64_t last_start = 0;
    std::uint64_t end = 0;
    for (const std::size_t member : members) {
      const Box& box = boxes_[member];
      bounds.start[axis] = std::min(bounds.start[axis], box.start[axis]);
      last_start = std::max(last_start, box.start[axis]);
      end = std::max(end, box.start[axis] + box.shape[axis]);
    }
    bounds.shape[axis] = end - bounds.start[axis];
    if (last_start - bounds.start[axis] > widest) {
      widest = last_start - bounds.start[axis];
      split_axis = axis;
    }
  }

  const std::size_t node = nodes_.size();
  nodes_.push_back({std::move(bounds)});
  if (members.size() == 1) {
    nodes_[node].leaf = members.front();
  } else {
    const std::size_t half = members.size() / 2;
    // Ties are broken by the other axes, so that a row of a grid is cut once and not scattered.
    std::ranges::nth_element(members, members.begin() + static_cast<std::ptrdiff_t>(half),
                             [&](std::size_t one, std::size_t other) {
                               const Extents& a = boxes_[one].start;
                               const Extents& b = boxes_[other].start;
                               return std::tie(a[split_axis], a) < std::tie(b[split_axis], b);
                             });
    add_subtree(members.first(half));
    add_subtree(members.subspan(half));
  }
  nodes_[node].next = nodes_.size();
}

std::vector<std::size_t> BoxIndex::meeting(const Box& box) const {
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at < nodes_.size();) {
    const Node& node = nodes_[at];
    const bool meets = boxes_meet(node.bounds, box);
    if (meets && node.leaf) found.push_back(*node.leaf);
    at = meets ? at + 1 : node.next;
  }
  std::ranges::sort(found);
  return found;
}

std::optional<BoxIndex::Clash> BoxIndex::find_overlap() const {
  for (std::size_t one = 0; one < boxes_.size(); ++one) {
    for (const std::size_t other : meeting(boxes_[one])) {
      if (other == one) continue;
      return Clash{one, other, intersection(boxes_[one], boxes_[other]).value_or(Box{}).start};
    }
  }
  return std::nullopt;
}

bool BoxIndex::fills(const Box& box) const {
  CellCount cells = 0;
  for (const std::size_t index : meeting(box)) {
    cells += cells_in(intersection(boxes_[index], box).value_or(Box{}));
  }
  return cells == cells_in(box);
}

std::optional<Extents> BoxIndex::find_gap(const Extents& shape) const {
  Box unfilled{Extents(shape.size()), shape};
  if (fills(unfilled)) return std::nullopt;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    while (unfilled.shape[axis] > 1) {
      const std::uint64_t length = unfilled.shape[axis];
      unfilled.shape[axis] = length / 2;
      if (!fills(unfilled)) continue;
      unfilled.start[axis] += length / 2;
      unfilled.shape[axis] = length - length / 2;
    }
  }
  return unfilled.start;
}

}  // namespace perdure
