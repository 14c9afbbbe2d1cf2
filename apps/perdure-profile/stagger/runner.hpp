#pragma once

#include <vector>

#include "stagger/plan.hpp"

namespace perdure::cli {

struct JobOutcome {
  enum class State : std::uint8_t { not_started, succeeded, failed, skipped, interrupted };

  State state = State::not_started;
  int status = 0;  ///< Its exit status, or 128 + the fatal signal.
  stagger::Period period;

  bool has_run() const { return state != State::not_started && state != State::skipped; }
};

/// Runs the jobs, each in a process group of its own, with no input and with their output going to
/// `output_descriptor`. On an interruption it ends those groups, and returns.
std::vector<JobOutcome> run_batch(const BatchPlan& plan, int output_descriptor);

}  // namespace perdure::cli
