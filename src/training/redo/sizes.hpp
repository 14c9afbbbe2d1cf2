#pragma once

// How large the log's parts are, and which segments are worth emptying. No I/O.

#include <cstdint>
#include <set>
#include <vector>

#include "training/rows/layout.hpp"

namespace perdure::tables {

inline constexpr std::uint64_t least_log_bytes = 64 * kib;

struct Sizes {
  std::uint64_t log = 0;      ///< The most that recovery replays, but for one round of writes.
  std::uint64_t segment = 0;  ///< One that has reached this is ended.
  std::uint64_t piece = 0;    ///< Of a segment or the index, for one step of compaction.
};

/// `log_bytes` is 0 for the default.
Sizes sizes_for(const Layout& layout, std::uint64_t log_bytes);

struct SegmentUse {
  std::uint32_t number = 0;
  std::uint64_t size = 0;
  std::uint64_t live = 0;  ///< What its current rows would take in a record.
};

/// The emptiest, until the rest take at most twice what is live. Moving their rows leaves at least
/// half of the log to batches, unless one segment alone is more than that.
std::set<std::uint32_t> choose_victims(std::vector<SegmentUse> segments, const Sizes& sizes);

}  // namespace perdure::tables
