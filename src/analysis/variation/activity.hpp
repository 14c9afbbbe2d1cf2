#pragma once

// A process's timeline, coarse enough to be drawn.

#include <array>
#include <vector>

#include "analysis/variation/run.hpp"

namespace perdure::variation {

enum class Activity : std::uint8_t { reading, writing, other_io, checkpoints, queueing, mpi };
inline constexpr std::size_t activity_count = 6;

struct Lane {
  double start = 0;
  double end = 0;
  /// For equal slices of time, the share of each activity. They add up to 1 at most.
  std::vector<std::array<double, activity_count>> slices;
};

/// Cuts the first `length` seconds into that many slices.
Result<Lane> lane_of(const Run& run, TraceId process, double length, std::size_t slices);

}  // namespace perdure::variation
