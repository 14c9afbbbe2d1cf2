#pragma once

#include <string>
#include <vector>

#include "analysis/stagger/simulation.hpp"
#include "base/result.hpp"

namespace perdure::cli {

struct BatchJob {
  std::string name;
  std::vector<std::string> command;
  std::vector<std::string> slurm_options;
};

/// Jobs, and what it takes to run them.
struct Batch {
  std::string folder;  ///< Where the commands run. Absolute.
  std::uint32_t slots = 1;
  std::vector<BatchJob> jobs;
  stagger::Needs needs;
};

/// What a file of jobs says.
struct PlanRequest {
  struct Source {
    std::string path;
    std::string place;  ///< The line that names it.
  };

  Batch batch;
  stagger::Machine machine;
  std::vector<Source> profiles;  ///< One for each job.
};

struct BatchPlan {
  Batch batch;
  stagger::Schedule schedule;
  std::vector<stagger::Period> predicted;  ///< For each job.
  double predicted_seconds = 0;
  double together_seconds = 0;  ///< Predicted for starting all together.
};

/// Reads the jobs' profiles.
Result<stagger::Workload> load_workload(const PlanRequest& request);

/// The turns in the order in which they are predicted to get their slots.
std::vector<stagger::Handover> predicted_handovers(const BatchPlan& plan);

}  // namespace perdure::cli
