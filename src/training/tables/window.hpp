#pragma once

#include "training/rows/row_set.hpp"
#include "training/tables/engine.hpp"

namespace perdure::tables {

/// The rows of one table that one batch uses, side by side. They may be fetched before earlier
/// batches are committed, so each commit mends them.
class Window {
 public:
  Window(Medium& medium, std::size_t table);

  /// For the background to fetch, and to sum if they are in bags.
  void ask_for(Bags bags);
  /// Does a little of that, and has the old values logged if the batch `is_next`. False if nothing
  /// is left to do. After a failure it is empty, and whoever needs those rows will hear why.
  bool step(bool is_next);

  /// Fetches those that it lacks, and gives all, until it is next changed.
  Result<SourceRows> cover(Ids ids);
  /// How many rows the picks of those can name.
  std::size_t size() const { return set_.size(); }
  /// Null unless those very bags have been summed early.
  const std::vector<float>* early_sums(const Bags& bags) const;

  /// Takes in a committed batch, and returns how many rows that has changed.
  std::size_t mend(Ids ids, SourceRows rows);
  void clear();

 private:
  struct Early {
    Bags bags;
    std::vector<std::int64_t> places;  ///< Empty until they are summed.
    std::vector<float> sums;
  };

  Status advance(bool is_next, bool& has_worked);
  Status fetch();
  void correct_sums(Ids ids, SourceRows rows);
  float* row_at(std::int64_t place) { return &rows_[static_cast<std::size_t>(place) * width_]; }

  Medium* medium_;
  std::size_t table_;
  std::size_t width_;

  std::vector<RowId> asked_;
  std::size_t taken_ = 0;  ///< Of `asked_`.
  RowSet set_;
  std::vector<float> rows_;  ///< It only grows, which spares each batch fresh pages.
  std::size_t fetched_ = 0;  ///< Of `set_`, and likewise:
  std::size_t prepared_ = 0;
  std::size_t logged_ = 0;
  std::vector<Early> early_;
  std::vector<std::int64_t> places_;
};

}  // namespace perdure::tables
