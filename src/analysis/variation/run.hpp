#pragma once

// Times in this folder are seconds, and count from their run's start.

#include <functional>
#include <string>
#include <vector>

#include "analysis/profile/profile.hpp"

namespace perdure::variation {

/// What the analysis reads of a run. The functions are those of `Profile`.
struct Run {
  std::string name;
  RunSummary summary;
  std::function<Status(TraceId, const std::function<bool(const TraceEvent&)>&)> each_event;
  std::function<Result<std::vector<UsageSample>>(TraceId)> samples;
};

inline double seconds_of(std::int64_t ns) { return static_cast<double>(ns) / 1e9; }

inline double length_of(const Run& run) {
  return seconds_of(run.summary.facts.end_ns) - seconds_of(run.summary.facts.start_ns);
}

/// Darshan sees neither when processes start and end, nor what they wait for.
inline bool sees_only_io(const Run& run) { return run.summary.facts.source == "darshan"; }

/// Whether it is one of Perdure's calls. A flush runs inside one, or else beside the program.
inline bool is_perdure_call(const Operation& operation) {
  return operation.layer == Layer::perdure && operation.name != "flush";
}

/// Indices of runs.
using Group = std::vector<std::size_t>;

/// A figure of the faster runs and of the slower ones.
struct Change {
  double fast = 0;
  double slow = 0;

  double growth() const { return slow - fast; }
};

}  // namespace perdure::variation
