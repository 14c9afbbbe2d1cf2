#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

/// How a workload reaches a pool. With no token, it has this process's.
struct Access {
  std::string url;
  std::string token;
};

struct Patience {
  Duration timeout = std::chrono::hours(1);  ///< Of one run.
  std::function<bool()> interrupted;         ///< Optional; asked ten times a second.
  /// Optional; called after a run was killed, to end whatever it had started.
  std::function<void()> end_strays;
};

struct Timing {
  double seconds = 0;
  std::string report;  ///< Of its far regions.
};

/// Runs a workload's command once, with `shares` as PERDURE_FAR_LOCAL, and times it from its start
/// to its exit. It has no input, and its output is shown only in the error if it fails.
Result<Timing> time_command(const Workload& workload, const std::string& shares,
                            const Access& access, const Patience& patience);

}  // namespace perdure::advisor
