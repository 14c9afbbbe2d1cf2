#pragma once

// What Perdure's own spans tell.

#include <map>
#include <string>

#include "analysis/variation/run.hpp"

namespace perdure::variation {

/// By series and version: when the last process began to save it.
using CheckpointTimes = std::map<std::pair<std::string, std::uint64_t>, double>;

/// From the sites of the spans, such as "heat@40".
Result<CheckpointTimes> checkpoint_times(const Run& run);

/// The time in Perdure's calls, less that in the I/O and MPI calls that they make.
Result<double> seconds_in_perdure_itself(const Run& run, TraceId process);

}  // namespace perdure::variation
