#pragma once

#include <vector>

#include "analysis/stagger/schedule.hpp"
#include "analysis/stagger/workload.hpp"

namespace perdure::stagger {

/// Where the search starts.
struct Drafts {
  /// For each job, the one that stands for all that use much the same data.
  std::vector<JobId> family;
  /// Each keeps families together, and honours the jobs' needs.
  std::vector<Schedule> schedules;
};

Drafts draft_schedules(const Workload& workload, const Machine& machine);

}  // namespace perdure::stagger
