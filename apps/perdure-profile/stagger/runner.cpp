#include "stagger/runner.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/environment.hpp"
#include "base/log.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "output/phrases.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

constexpr Duration between_job_looks = std::chrono::milliseconds(10);
/// From SIGTERM to SIGKILL.
constexpr Duration job_grace = std::chrono::seconds(10);
/// As a shell has it.
constexpr int status_of_unstartable = 127;

Result<pid_t> start_process_group(std::vector<std::string> command, const std::string& folder,
                                  int output_descriptor) {
  return spawn_child({.command = std::move(command),
                      .environment = environment_with({"PWD=" + folder}),
                      .output = output_descriptor,
                      .errors = STDERR_FILENO,
                      .folder = folder,
                      .searches_path = true,
                      .leads_group = true});
}

class BatchRun {
 public:
  BatchRun(const BatchPlan& plan, int output_descriptor)
      : batch_(plan.batch),
        output_descriptor_(output_descriptor),
        dispatcher_(batch_.needs, plan.schedule, batch_.slots),
        outcomes_(batch_.jobs.size()) {}

  std::vector<JobOutcome> run() && {
    while (!was_interrupted()) {
      reap();
      while (const auto turn = dispatcher_.next())
        due_.emplace(now() + turn->delay_seconds, turn->job);
      if (due_.empty() && running_.empty()) break;
      if (due_.empty() || due_.begin()->first > now()) {
        real_clock().sleep(between_job_looks);
      } else {
        start(due_.extract(due_.begin()).mapped());
      }
    }
    end_running();
    return std::move(outcomes_);
  }

 private:
  using State = JobOutcome::State;

  double now() const { return to_seconds(real_clock().now() - start_); }

  void start(stagger::JobId job) {
    outcomes_[job].period.start = now();
    const auto leader =
        start_process_group(batch_.jobs[job].command, batch_.folder, output_descriptor_);
    if (leader.ok()) {
      running_[*leader] = job;
    } else {
      log_error(leader.error().within(batch_.jobs[job].name).message);
      finish(job, status_of_unstartable);
    }
  }

  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto entry = running_.extract(child)) {
        finish(entry.mapped(), WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
      }
    }
  }

  void finish(stagger::JobId job, int status) {
    JobOutcome& outcome = outcomes_[job];
    outcome.status = status;
    outcome.period.end = now();
    if (outcome.state == State::interrupted) return;
    outcome.state = status == 0 ? State::succeeded : State::failed;
    std::vector<std::string> lost;
    for (const stagger::JobId other : dispatcher_.finish(job, status == 0)) {
      outcomes_[other].state = State::skipped;
      lost.push_back(batch_.jobs[other].name);
    }
    if (status == 0) return;
    warn(fmt::format("{} failed with status {}{}", batch_.jobs[job].name, status,
                     lost.empty() ? "" : fmt::format(", so {} won't run", first_few(lost))));
  }

  void end_running() {
    reap();
    std::vector<pid_t> groups;
    for (const auto& [leader, job] : running_) {
      groups.push_back(leader);
      outcomes_[job] = {State::interrupted, 128 + SIGKILL, {outcomes_[job].period.start, now()}};
    }
    for (const int signal : {SIGTERM, SIGKILL}) {
      for (const pid_t group : groups) ::kill(-group, signal);
      const Instant deadline = real_clock().now() + job_grace;
      while (!groups.empty() && real_clock().now() < deadline) {
        real_clock().sleep(between_job_looks);
        reap();
        std::erase_if(groups, [](pid_t group) { return ::kill(-group, 0) != 0; });
      }
    }
  }

  const Batch& batch_;
  int output_descriptor_;
  stagger::Dispatcher dispatcher_;
  std::vector<JobOutcome> outcomes_;
  Instant start_ = real_clock().now();
  std::multimap<double, stagger::JobId> due_;  ///< Those that have a slot, by when they start.
  std::map<pid_t, stagger::JobId> running_;
};

}  // namespace

std::vector<JobOutcome> run_batch(const BatchPlan& plan, int output_descriptor) {
  defer_interruptions();
  (void)std::signal(SIGCHLD, SIG_DFL);
  // A group lasts until its orphans are reaped, which a container's first process may never do.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  return BatchRun(plan, output_descriptor).run();
}

}  // namespace perdure::cli
