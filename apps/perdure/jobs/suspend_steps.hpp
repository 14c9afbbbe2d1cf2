#pragma once

// What `suspend` and `preempt` both do and print.

#include <cstdio>

#include "cluster/jobs/petition.hpp"
#include "jobs/job_arguments.hpp"
#include "output/json.hpp"

namespace perdure::cli {

/// Fails unless this user can have the job suspended now, and warns of a deadline that is too
/// short. Returns the plan as it looks from here.
Result<SuspendPlan> foresee(const FoundJob& job, const jobs::Request& request);

/// If the job has lost its supervisor, ends what that has left on this host, within the deadline.
/// Returns the error, with what was done.
Error after_failure(const Error& error, const FoundJob& job, const jobs::Request& request);

void print_plan(std::FILE* stream, const SuspendPlan& plan, const jobs::JobStatus& status);
/// For a dry run.
void print_likely_loss(const SuspendPlan& plan, const jobs::JobStatus& status);
/// Returns whether the deadline was met, and no flush has failed.
bool print_outcome(std::FILE* stream, const std::string& name, const jobs::JobStatus& status);
/// The same on standard error, for what went wrong alone.
bool warn_of_outcome(const jobs::Suspension& suspension);

Json::Object plan_fields(const SuspendPlan& plan);
Json version_fields(const std::optional<Milestone>& version);

}  // namespace perdure::cli
