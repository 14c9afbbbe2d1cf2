#pragma once

#include "kernels/rows.hpp"
#include "training/rows/layout.hpp"

namespace perdure::tables {

/// The rows of one table that are in RAM: all of them, or those that are used most.
class RowCache {
 public:
  /// With room for a `share` of them. Only a whole one has anything at first, which is zeros.
  RowCache(const TableShape& table, double share);

  bool is_whole() const { return !tags_; }
  /// Gives what it has, side by side, and returns the positions in `ids` of the others.
  std::vector<std::size_t> get(Ids ids, float* rows);
  void put(Ids ids, SourceRows rows);

 private:
  /// The first slot of those that may have it.
  std::size_t set_of(RowId id) const;
  /// Gives the number of ways if it is not there.
  std::size_t find_way(std::size_t set, RowId id) const;
  std::size_t evict(std::size_t set);
  float* row_at(std::size_t slot) const { return rows_.get() + slot * width_; }

  std::size_t width_;
  std::size_t sets_ = 0;
  std::size_t hand_ = 0;
  std::shared_ptr<float[]> rows_;
  std::shared_ptr<std::uint64_t[]> tags_;  ///< Of each slot: its id plus 1, and a count of uses.
};

}  // namespace perdure::tables
