#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/events/event.hpp"
#include "base/result.hpp"

namespace perdure {

/// All of one process's calls of one operation on one file in one phase.
struct EventTotal {
  TraceId process = no_id;
  TraceId phase = no_id;  ///< The operation of the innermost marked span in which they started.
  TraceId operation = no_id;
  TraceId file = no_id;
  std::int64_t calls = 0;
  std::int64_t bytes = 0;
  std::int64_t busy_ns = 0;
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  std::int64_t extent = 0;  ///< The end of the furthest bytes that they touched, or 0.
};

/// What is known of a run without going through its events. Times count from the run's start.
struct RunSummary {
  RunFacts facts;
  std::vector<TracedProcess> processes;
  std::vector<Operation> operations;
  std::vector<std::string> files;
  std::vector<std::string> sites;
  std::vector<EventTotal> totals;
  /// Each process's last sample, with its highest `resident_bytes`.
  std::vector<UsageSample> usage;
  std::vector<std::string> warnings;
};

/// An indexed run.
class Profile {
 public:
  /// Takes a recording, a Darshan log, or a Chrome or DFTracer trace. Indexes it first, unless an
  /// index of it as it is now exists.
  static Result<Profile> open(const std::string& path);

  Result<RunSummary> summary();
  /// One process's timeline, by start time, for as long as `visit` returns true.
  Status each_event(TraceId process, const std::function<bool(const TraceEvent&)>& visit);
  /// By time.
  Result<std::vector<UsageSample>> samples(TraceId process);
};

}  // namespace perdure
