#pragma once

// The file of jobs, which users write, and the file of a plan.

#include "input/yaml_file.hpp"
#include "stagger/plan.hpp"

namespace perdure::cli {

bool is_plan_file(const YamlValue& file);

/// Paths in a file count from the folder of its `path`.
Result<PlanRequest> read_jobs_file(const YamlValue& file, const std::string& path);
/// Requires is_plan_file.
Result<BatchPlan> read_plan_file(const YamlValue& file, const std::string& path);

/// Replaces nothing but a plan or an empty file.
Status write_plan_file(const BatchPlan& plan, const std::string& path);

}  // namespace perdure::cli
