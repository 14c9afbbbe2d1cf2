#pragma once

// Loops over rows of floats. Each gives the same bits with any instruction set.

#include <cstddef>
#include <cstdint>
#include <span>

namespace perdure {

/// Rows that start `stride` floats apart. With `picks`, row i is the one that lies at picks[i].
template <class Float>
struct RowsAt {
  Float* start = nullptr;
  std::size_t stride = 0;
  const std::int64_t* picks = nullptr;

  Float* operator[](std::size_t row) const {
    return start + (picks != nullptr ? static_cast<std::size_t>(picks[row]) : row) * stride;
  }
};

using SourceRows = RowsAt<const float>;
using TargetRows = RowsAt<float>;

/// Bag i has the items from ends[i - 1], or 0, up to ends[i].
struct BagShape {
  std::span<const std::uint32_t> ends;
  const float* weights = nullptr;  ///< Of each item; null for ones.
};

struct Descent {
  float rate = 0;
  bool is_adagrad = false;
  float epsilon = 0;

  bool operator==(const Descent&) const = default;
};

void copy_rows(TargetRows to, SourceRows from, std::size_t count, std::size_t width);

/// Sets `dim` floats for each bag to the weighted sum of its items, in their order.
void pool_rows(float* sums, SourceRows items, BagShape bags, std::size_t dim);

/// The reverse: adds each bag's `dim` floats, weighted, to each of its items.
void spread_rows(TargetRows items, const float* of_bags, BagShape bags, std::size_t dim);

/// Replaces each gradient in `rows` by the row of `old` after one step. In both, the `dim` values
/// are followed by Adagrad's sum of mean squares.
void descend_rows(TargetRows rows, SourceRows old, std::size_t count, std::size_t dim,
                  Descent descent);

}  // namespace perdure
