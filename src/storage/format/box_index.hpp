#pragma once

#include <optional>
#include <vector>

#include "storage/format/box.hpp"

namespace perdure {

/// Finds which of many boxes meet another, without trying each: a tree of bounding boxes. All have
/// the same number of dimensions.
class BoxIndex {
 public:
  explicit BoxIndex(std::vector<Box> boxes);

  /// Their positions among those given, in order.
  std::vector<std::size_t> meeting(const Box& box) const;

  struct Clash {
    std::size_t one = 0;
    std::size_t other = 0;
    Extents cell;  ///< One that both have.
  };
  std::optional<Clash> find_overlap() const;
  /// A cell of an array of that shape that no box has. Requires that they lie within the array, and
  /// don't overlap.
  std::optional<Extents> find_gap(const Extents& shape) const;

 private:
  /// Its first child follows it, and `next` is the node after all that are below it.
  struct Node {
    Box bounds;
    std::size_t next = 0;
    std::optional<std::size_t> leaf;
  };

  void add_subtree(std::span<std::size_t> members);
  bool fills(const Box& box) const;

  std::vector<Box> boxes_;
  std::vector<Node> nodes_;
};

}  // namespace perdure
