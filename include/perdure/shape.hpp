#pragma once

#include <perdure/region.h>

#include <cstdint>
#include <initializer_list>
#include <perdure/error.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace perdure {
inline namespace v1 {

/// A length or an offset, from any integer type without narrowing. A negative one is refused by
/// the call that it is passed to.
struct Extent {
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr Extent(Integer number) : value(static_cast<std::uint64_t>(number)) {}

  std::uint64_t value;
};

/// One number for each dimension: `{rows, cols}`, or a vector of integers.
struct Extents {
  Extents() = default;
  Extents(std::initializer_list<Extent> extents) {
    for (const Extent extent : extents) values.push_back(extent.value);
  }
  template <class Integer>
  Extents(const std::vector<Integer>& extents) {
    for (const Extent extent : extents) values.push_back(extent.value);
  }

  std::vector<std::uint64_t> values;
};

/// How the ranks' regions of one name belong together. See perdure_distribution.
enum class Distribution : perdure_distribution {
  per_rank = PERDURE_PER_RANK,
  replicated = PERDURE_REPLICATED,
  list = PERDURE_LIST,
};

/// An array's extents in C order, `{{rows, cols}}`. For a box in a global array, that array's
/// extents and the box's offset follow: `{{rows, cols}, {n, cols}, {first_row, 0}}`.
class Shape {
 public:
  Shape(Extents local) : local_(std::move(local.values)) {}
  Shape(Extents local, Extents global, Extents offset)
      : local_(std::move(local.values)),
        global_(std::move(global.values)),
        offset_(std::move(offset.values)) {
    if (global_.size() != offset_.size() || (!global_.empty() && global_.size() != local_.size())) {
      throw Error(PERDURE_ERROR_INVALID_ARGUMENT,
                  "a shape has " + std::to_string(local_.size()) +
                      " dimensions, but its global shape " + std::to_string(global_.size()) +
                      " and its offset " + std::to_string(offset_.size()));
    }
  }

  /// The same array, of which so many cells before and after the box are ghosts:
  /// `Shape({rows + 2, cols}, {n, cols}, {first_row, 0}).with_ghosts({1, 0})`.
  Shape with_ghosts(const Extents& on_each_side) const {
    return with_ghosts(on_each_side, on_each_side);
  }
  Shape with_ghosts(Extents before, Extents after) const {
    if (before.values.size() != local_.size() || after.values.size() != local_.size()) {
      throw Error(PERDURE_ERROR_INVALID_ARGUMENT,
                  "a shape has " + std::to_string(local_.size()) +
                      " dimensions, and needs a number of ghost cells for each");
    }
    Shape shape = *this;
    shape.ghosts_before_ = std::move(before.values);
    shape.ghosts_after_ = std::move(after.values);
    return shape;
  }

  const std::vector<std::uint64_t>& local() const { return local_; }
  /// Empty, like the offset, unless this is a box in a global array.
  const std::vector<std::uint64_t>& global() const { return global_; }
  const std::vector<std::uint64_t>& offset() const { return offset_; }
  /// Both are empty if there are no ghost cells.
  const std::vector<std::uint64_t>& ghosts_before() const { return ghosts_before_; }
  const std::vector<std::uint64_t>& ghosts_after() const { return ghosts_after_; }

  std::uint64_t element_count() const {
    std::uint64_t count = 1;
    for (const std::uint64_t extent : local_) count *= extent;
    return count;
  }

 private:
  std::vector<std::uint64_t> local_;
  std::vector<std::uint64_t> global_;
  std::vector<std::uint64_t> offset_;
  std::vector<std::uint64_t> ghosts_before_;
  std::vector<std::uint64_t> ghosts_after_;
};

/// A region as it was stored. See perdure_stored.
struct Stored {
  std::string name;
  perdure_kind kind;  ///< The other kinds than arrays have one dimension, in bytes.
  perdure_type type;
  std::uint64_t element_size;
  std::uint64_t size_bytes;
  Shape shape;
  Distribution distribution;
};

}  // namespace v1
}  // namespace perdure
