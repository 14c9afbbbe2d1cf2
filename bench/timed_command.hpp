#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "plan.hpp"

namespace perdure::bench {

struct CommandRun {
  double seconds = 0;
  double peak_bytes = 0;  ///< Resident, as last seen before it ended.
  std::string output;
};

/// Runs a program, named by its path, with no launcher. An error unless it exits with 0.
Result<CommandRun> run_timed(const Plan& plan, const std::vector<std::string>& command);

}  // namespace perdure::bench
