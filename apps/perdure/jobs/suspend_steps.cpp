#include "jobs/suspend_steps.hpp"

#include <unistd.h>

#include <array>

#include "base/log.hpp"
#include "base/units.hpp"
#include "jobs/job_processes.hpp"
#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

using PlanAction = SuspendPlan::Action;

std::string describe_plan(const SuspendPlan& plan, const jobs::JobStatus& status) {
  const std::string tier = plan.tier ? fmt::format("the {} tier", plan.tier->name) : "scratch";
  const std::string saving =
      fmt::format("about {} to {}{}", format_size(plan.bytes), tier,
                  plan.tier && !plan.tier->in_memory ? "" : ", which is in memory");
  const std::string expected = format_duration(plan.expected);
  const std::string kill = format_duration(plan.kill_after);
  switch (plan.action) {
    case PlanAction::save_now:
      return fmt::format("checkpoint now, {}, in about {}; kill the job if that takes over {}",
                         saving, expected, kill);
    case PlanAction::pre_copy:
      return fmt::format(
          "compute on while pre-copying {}, then save what has changed; kill the job if that takes "
          "over {}",
          saving, kill);
    case PlanAction::await_checkpoint:
      return fmt::format("stop the job after its next checkpoint, or kill it if that takes over {}",
                         kill);
    case PlanAction::give_up:
      return fmt::format(
          "give up, since saving takes about {} and only {} is left for it; {}", expected, kill,
          status.version ? fmt::format("fall back to version {} of {}", status.version->version,
                                       status.version->series)
                         : "the job has no version to fall back to");
    default:
      return fmt::format("the job has no store open, so send it SIGTERM, and kill it after {}",
                         kill);
  }
}

}  // namespace

Result<SuspendPlan> foresee(const FoundJob& job, const jobs::Request& request) {
  const jobs::JobStatus& status = job.status;
  const std::string objection = status.objection(job.folder.name(), ::geteuid(), request.preempts);
  if (!objection.empty()) return Error{ErrorKind::wrong_state, objection};
  const SuspendPlan plan =
      plan_suspend(status.pace, status.memory,
                   status.demand_for(request.deadline, request.preempts), real_clock().wall());
  if (request.deadline < plan.kill_time) {
    warn(fmt::format("a deadline of {} may be missed: even killing this job can take {}",
                     format_duration(request.deadline), format_duration(plan.kill_time)));
  }
  return plan;
}

Error after_failure(const Error& error, const FoundJob& job, const jobs::Request& request) {
  Clock& clock = real_clock();
  const Result<jobs::JobStatus> status = job.folder.status(clock.wall());
  if (!status.ok() || status->state != jobs::JobState::lost || status->owner != ::geteuid())
    return error;
  const Demand demand{request.deadline - (clock.wall() - request.sent)};
  const SuspendPlan plan = plan_suspend({}, status->memory, demand, clock.wall());
  const std::size_t count = end_orphans(job.folder, clock.now() + plan.kill_after);
  if (count == 0) return error;
  return error.within(fmt::format("ended {} here", counted(count, "process", "processes")));
}

void print_plan(std::FILE* stream, const SuspendPlan& plan, const jobs::JobStatus& status) {
  fmt::print(stream, "plan: {}\n", describe_plan(plan, status));
}

void print_likely_loss(const SuspendPlan& plan, const jobs::JobStatus& status) {
  const bool kills = plan.action == PlanAction::give_up || plan.action == PlanAction::terminate;
  const std::string unsaved = format_duration(status.unsaved(real_clock().wall()));
  fmt::print("progress that would be lost: {}\n",
             kills                             ? unsaved
             : plan.expected < plan.kill_after ? "none"
                                               : "none if the save is in time, or else " + unsaved);
}

bool warn_of_outcome(const jobs::Suspension& suspension) {
  if (!suspension.failure.empty()) warn(suspension.failure);
  if (suspension.staged_bytes > 0) {
    warn(fmt::format("{} is still in memory{}", format_size(suspension.staged_bytes),
                     suspension.is_stranded ? "" : ", and `perdure run` goes on flushing it"));
  }
  if (suspension.took <= suspension.deadline) return !suspension.is_stranded;
  warn("the deadline was missed by " + format_duration(suspension.took - suspension.deadline));
  return false;
}

bool print_outcome(std::FILE* stream, const std::string& name, const jobs::JobStatus& status) {
  const jobs::Suspension& suspension = *status.suspension;
  const std::string took = format_duration(suspension.took);
  if (status.state == jobs::JobState::finished) {
    fmt::print(stream, "job {} finished by itself after {}\n", name, took);
  } else {
    fmt::print(stream, "job {} stopped in {}, {}\n", name, took, describe_standing(status));
  }
  return warn_of_outcome(suspension);
}

Json::Object plan_fields(const SuspendPlan& plan) {
  constexpr std::array<std::string_view, 5> names{"save_now", "pre_copy", "await_checkpoint",
                                                  "give_up", "terminate"};
  const auto index = static_cast<std::size_t>(plan.action);
  return {{"action", index < names.size() ? names[index] : "unknown"},
          {"tier", plan.tier ? Json(plan.tier->name) : Json()},
          {"bytes", plan.bytes},
          {"expected_seconds", to_seconds(plan.expected)},
          {"kill_after_seconds", to_seconds(plan.kill_after)}};
}

Json version_fields(const std::optional<Milestone>& version) {
  if (!version) return {};
  return Json::Object{{"name", version->series},
                      {"version", version->version},
                      {"time", format_time(version->time)}};
}

}  // namespace perdure::cli
