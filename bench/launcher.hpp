#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "plan.hpp"

namespace perdure::bench {

/// Makes an interrupt end the current job, and fail those after it, so that cleaning up happens.
void catch_interrupts();
bool is_interrupted();

struct Job {
  std::string program;  ///< One of Perdure's own.
  std::vector<std::string> arguments;
  int ranks = 1;
  std::map<std::string, std::string> variables;  ///< Added to the environment.
  /// If set, the start of a line that soon follows its first. Failing before it is `busy`.
  std::string sign_of_life;
  std::function<void()> while_running;  ///< If set, it is called every few milliseconds.
};

/// Runs the job under MPI's launcher, and returns its output. On return, every process that it
/// started has ended, daemons included.
Result<std::vector<std::string>> launch(const Plan& plan, const Job& job);

}  // namespace perdure::bench
