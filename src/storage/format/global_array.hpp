#pragma once

#include <vector>

#include "storage/format/box_index.hpp"

namespace perdure {

/// The ranks' regions of one name, as one array in which exactly one rank has each cell.
///
/// An error is a `mismatch` that says what is wrong, and leaves naming the region to the caller.
class GlobalArray {
 public:
  struct Part {
    std::uint32_t rank = 0;
    RegionInfo info;
  };

  /// There is at least one part.
  static Result<GlobalArray> of_boxes(std::vector<Part> parts);
  /// The same for arrays that are joined, in that order, along their first dimension.
  static Result<GlobalArray> of_lists(std::vector<Part> parts);

  const Extents& shape() const { return parts_.front().info.global_shape; }
  /// Each is a box, even of a list.
  const std::vector<Part>& parts() const { return parts_; }
  /// Those that have any cell of `box`.
  std::vector<const Part*> parts_in(const Box& box) const;

 private:
  GlobalArray(std::vector<Part> parts, BoxIndex index)
      : parts_(std::move(parts)), index_(std::move(index)) {}

  std::vector<Part> parts_;
  BoxIndex index_;
};

/// Whether both are boxes in global arrays of one type and shape.
bool are_boxes_of_one_array(const RegionInfo& one, const RegionInfo& other);
/// Whether both are arrays without a box, that differ at most in their first dimension.
bool have_same_items(const RegionInfo& one, const RegionInfo& other);

}  // namespace perdure
