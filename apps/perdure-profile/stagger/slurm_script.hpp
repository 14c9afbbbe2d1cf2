#pragma once

#include <string>

#include "stagger/plan.hpp"

namespace perdure::cli {

/// A shell script that submits the jobs. Needs, groups and slots all become dependencies.
std::string slurm_script(const BatchPlan& plan);

}  // namespace perdure::cli
