#pragma once

// Boxes in a global array, and copying between the arrays that hold them.

#include <optional>
#include <vector>

#include "storage/format/region.hpp"

namespace perdure {

struct Box {
  Extents start;
  Extents shape;

  bool is_empty() const;
  bool operator==(const Box&) const = default;
};

/// Whether two boxes with the same number of dimensions have a cell in common.
bool boxes_meet(const Box& one, const Box& other);
std::optional<Box> intersection(const Box& one, const Box& other);

/// A region's cells without its ghosts. One that has no global shape starts at 0.
Box box_of(const RegionInfo& region);

/// Part of a list, as the box that starts at item `first` of `total`.
RegionInfo list_as_box(RegionInfo part, std::uint64_t first, std::uint64_t total);

/// The cells that two regions have in common, as runs of bytes. Ghosts are never among them.
class Overlap {
 public:
  /// Both have the same element size and number of dimensions.
  Overlap(const RegionInfo& from, const RegionInfo& to);
  /// All of two buffers of that size.
  explicit Overlap(std::uint64_t bytes) : runs_(1), run_bytes_(bytes) {}

  std::uint64_t size_bytes() const { return runs_ * run_bytes_; }
  /// The chunks of the source that have any of it, in order and counting from 0.
  std::vector<std::size_t> chunks(std::uint64_t chunk_size) const;
  /// Copies what it needs of `bytes`, which are the source's from byte `start`, to its place in the
  /// whole `target`.
  void copy(std::uint64_t start, ByteView bytes, std::byte* target) const;

 private:
  struct Place {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
  };
  struct Axis {
    std::uint64_t length = 0;
    Place stride;
  };

  Place place_of(std::uint64_t run) const;
  /// The first run that ends after that byte of the source, or else their number.
  std::uint64_t first_run_from(std::uint64_t byte) const;

  std::uint64_t runs_ = 0;
  std::uint64_t run_bytes_ = 0;
  Place first_;
  std::vector<Axis> axes_;  ///< Along which runs repeat, the innermost first.
};

}  // namespace perdure
