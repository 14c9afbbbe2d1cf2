#pragma once

#include "cluster/jobs/job.hpp"
#include "verb.hpp"

namespace perdure::cli {

/// The variables of this process that are Perdure's settings, and hold no secret.
std::vector<std::string> current_settings();
/// Makes them those given, so that a job finds its store again from any shell.
void adopt_settings(const std::vector<std::string>& settings);

/// Becomes the job's supervisor, in the current folder and environment, until the job is over.
Result<Exit> run_job(const std::string& jobs_dir, const std::string& name,
                     const jobs::Recipe& recipe);

}  // namespace perdure::cli
