#include "checkpoint/stopping/record.hpp"
#include "jobs/suspend_steps.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

Result<jobs::JobStatus> have_suspended(const FoundJob& job, const jobs::Request& request,
                                       bool prints_plan) {
  const Duration interval = record::polling_interval(job.folder.path()) / 4;
  jobs::Petition petition(job.folder, real_clock(), request);
  PERDURE_TRY(petition.send());
  for (;; real_clock().sleep(interval)) {
    PERDURE_ASSIGN(const std::optional<jobs::JobStatus> status, petition.look());
    if (!status) continue;
    if (std::exchange(prints_plan, false)) print_plan(stdout, status->suspension->plan, *status);
    if (status->suspension->is_over) return *status;
  }
}

void print_suspend_json(const std::string& name, const jobs::JobStatus& status) {
  const jobs::Suspension& suspension = *status.suspension;
  print_json({{"dry_run", false},
              {"job", name},
              {"state", name_of(status.state)},
              {"plan", plan_fields(suspension.plan)},
              {"seconds", to_seconds(suspension.took)},
              {"saved", suspension.is_saved},
              {"last_version", version_fields(status.version)},
              {"lost_seconds", to_seconds(suspension.lost)},
              {"staged_bytes", suspension.staged_bytes}});
}

Result<Exit> run_suspend(const Arguments& arguments) {
  jobs::Request request{.sent = real_clock().wall()};
  PERDURE_ASSIGN(request.deadline, arguments.time(deadline_option));
  PERDURE_ASSIGN(const FoundJob job, find_job(arguments));
  const bool as_json = arguments.has(json_flag);
  const Result<SuspendPlan> plan = foresee(job, request);
  if (arguments.has(dry_run_flag)) {
    PERDURE_TRY(plan);
    if (as_json) {
      print_json({{"dry_run", true}, {"job", job.folder.name()}, {"plan", plan_fields(*plan)}});
    } else {
      print_plan(stdout, *plan, job.status);
      print_likely_loss(*plan, job.status);
    }
    return Exit::success;
  }
  const bool prints_plan = !as_json && job.status.state == jobs::JobState::running;
  const auto status = plan.ok() ? have_suspended(job, request, prints_plan) : plan.error();
  if (!status.ok()) return after_failure(status.error(), job, request);
  if (as_json) print_suspend_json(job.folder.name(), *status);
  const bool is_in_time = as_json ? warn_of_outcome(*status->suspension)
                                  : print_outcome(stdout, job.folder.name(), *status);
  return is_in_time ? Exit::success : Exit::negative;
}

}  // namespace

Verb suspend_verb() {
  return {"suspend",
          "Save a job and free its resources within a deadline",
          {job_argument, deadline_option, dry_run_flag, json_flag, jobs_dir_option},
          run_suspend};
}

}  // namespace perdure::cli
