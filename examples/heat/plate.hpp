#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heat {

/// The temperatures of one rank's rows, row by row.
using Grid = std::vector<double>;

/// One rank's band of rows in a square plate, whose top edge is kept hot and the others cold.
/// Nothing that it computes depends on the number of ranks.
class Plate {
 public:
  /// With more ranks than rows, the last ranks get none.
  Plate(int size, int rank, int ranks);

  int size() const { return size_; }
  int rows() const { return rows_; }
  int first_row() const { return first_row_; }

  Grid initial_grid() const;
  /// Collective. One explicit time step from `grid` into `next`.
  void advance(const Grid& grid, Grid& next);
  /// Collective. Covers the bits and the position of every cell of the plate.
  std::uint64_t checksum(const Grid& grid) const;
  /// Collective. Rank 0 writes the whole plate as raw doubles, and throws if it can't.
  void write(const Grid& grid, const std::string& path) const;

 private:
  const double* row(const Grid& grid, int index) const;
  void exchange_edges(const Grid& grid);

  int size_;
  int rank_;
  int ranks_;
  int first_row_;
  int rows_;
  std::vector<double> above_;  ///< The row before this band, or the hot edge.
  std::vector<double> below_;  ///< The row after it, or the cold edge.
};

}  // namespace heat
