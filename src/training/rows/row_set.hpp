#pragma once

#include <algorithm>
#include <bit>

#include "training/rows/layout.hpp"

namespace perdure::tables {

/// Distinct ids, each with its place in the order in which they were added.
class RowSet {
 public:
  static constexpr std::int64_t absent = -1;

  Ids ids() const { return ids_; }
  std::size_t size() const { return ids_.size(); }

  std::int64_t find(RowId id) const {
    return slots_.empty() ? absent : std::int64_t{slots_[slot_of(id)]} - 1;
  }

  std::int64_t add(RowId id) {
    if (2 * ids_.size() >= slots_.size()) grow();
    std::uint32_t& slot = slots_[slot_of(id)];
    if (slot == 0) {
      ids_.push_back(id);
      slot = static_cast<std::uint32_t>(ids_.size());
    }
    return slot - 1;
  }

  /// Keeps its memory, unless that was mostly unused.
  void clear() {
    if (ids_.empty()) return;
    slots_.assign(std::min(slots_.size(), std::bit_ceil(8 * ids_.size())), 0);
    ids_.clear();
  }

 private:
  /// The one that has it, or that would.
  std::size_t slot_of(RowId id) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = (static_cast<std::uint64_t>(id) * 0x9E3779B97F4A7C15U >> 32U) & mask;
    while (slots_[slot] != 0 && ids_[slots_[slot] - 1] != id) slot = (slot + 1) & mask;
    return slot;
  }

  void grow() {
    slots_ = std::vector<std::uint32_t>(std::max<std::size_t>(64, 2 * slots_.size()));
    std::uint32_t count = 0;
    for (const RowId id : ids_) slots_[slot_of(id)] = ++count;
  }

  std::vector<RowId> ids_;
  std::vector<std::uint32_t> slots_;  ///< A place plus 1, or 0.
};

}  // namespace perdure::tables
