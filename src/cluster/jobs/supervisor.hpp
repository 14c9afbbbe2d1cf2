#pragma once

#include <functional>

#include "cluster/jobs/job_folder.hpp"
#include "cluster/jobs/workload.hpp"

namespace perdure::jobs {

struct Supervision {
  Recipe recipe;
  JobStatus status;  ///< As it was claimed.
  std::optional<Allocation> allocation;
  Duration interval{0};  ///< Between looks for a request.
  std::function<std::optional<Signal>()> take_signal;
  std::function<void(const std::string&)> say;
};

/// Runs a job until it has finished, failed or been suspended, and its staging is drained. Returns
/// the status to exit with.
Result<int> supervise(const JobFolder& folder, Workload& workload, Clock& clock,
                      Supervision supervision);

/// "at version 40 of heat; progress lost: none"
std::string describe_standing(const JobStatus& status);

}  // namespace perdure::jobs
