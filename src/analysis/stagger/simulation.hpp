#pragma once

#include <span>
#include <vector>

#include "analysis/stagger/schedule.hpp"
#include "analysis/stagger/workload.hpp"

namespace perdure::stagger {

struct Period {
  double start = 0;  ///< In seconds from the start of all, and after the job's delay.
  double end = 0;
};

struct Prediction {
  double seconds = 0;  ///< Until the last job ends. Infinite if one never starts.
  double device_bytes = 0;
  std::vector<Period> jobs;
};

/// Plays the jobs against a cache that starts empty and evicts what was used least recently, and a
/// device that serves them in turn. A job that wants what is on its way for another waits for that.
/// `paces`, if given, multiply each job's own time.
Prediction simulate(const Workload& workload, const Machine& machine, const Schedule& schedule,
                    std::span<const double> paces = {});

}  // namespace perdure::stagger
