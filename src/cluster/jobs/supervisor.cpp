#include "cluster/jobs/supervisor.hpp"

#include <algorithm>
#include <csignal>

#include "base/units.hpp"

namespace perdure::jobs {
namespace {

using namespace std::chrono_literals;
using Action = SuspendPlan::Action;

constexpr int looks_between_heartbeats = 25;
/// A session that has been silent for this long has died, or is stopped.
constexpr Duration longest_report_gap = 60s;
/// For a job that is saved to exit by itself, and for a launcher that has been told to.
constexpr Duration patience_with_exit = 10s;
/// For processes that the kernel can't end.
constexpr Duration patience_with_kill = 5min;
constexpr std::size_t most_refusals = 16;

/// A reason to suspend.
struct Ask {
  std::string request;
  WallTime began;
  Duration deadline{0};
  bool preempts = false;
};

class Supervisor {
 public:
  Supervisor(const JobFolder& folder, Workload& workload, Clock& clock, Supervision supervision)
      : folder_(folder),
        workload_(workload),
        clock_(clock),
        given_(std::move(supervision)),
        status_(given_.status) {}

  Result<int> run() {
    for (std::uint32_t retries = given_.recipe.retries;;) {
      if (const Status launched = launch(); !launched.ok()) {
        finish(JobState::failed, 2);
        return launched.error();
      }
      std::optional<int> exit;
      while (!ask_ && !(exit = workload_.exit_status())) pause(given_.interval);
      if (!exit) {
        const bool preempts = ask_->preempts;
        suspend();
        if (status_.state == JobState::finished) return finish(JobState::finished, 0);
        if (preempts && wait_out_preemption()) continue;
        return finish(JobState::suspended, exit_suspended);
      }
      read_reports();
      if (has_suspended_itself(*exit)) return finish_own_suspend();
      if (*exit == 0) return finish(JobState::finished, 0);
      end_processes(clock_.now() + patience_with_exit);
      if (retries == 0 || is_interrupted_) return finish(JobState::failed, *exit);
      --retries;
      given_.say(fmt::format("job {} ended with status {}; relaunching it ({} of {})",
                             folder_.name(), *exit, given_.recipe.retries - retries,
                             given_.recipe.retries));
    }
  }

 private:
  Status launch() {
    status_.state = JobState::running;
    status_.launched = clock_.wall();
    status_.pace.reset();
    reports_.clear();
    PERDURE_TRY(workload_.launch(fmt::format("{}/launch-{}", folder_.path(), ++status_.launches)));
    publish();
    return {};
  }

  /// Every wait goes through here, so that signals and requests are always answered.
  void pause(Duration duration) {
    clock_.sleep(std::max(duration, 0ns));
    while (const std::optional<Signal> signal = given_.take_signal()) on_signal(*signal);
    if (!is_supervised(status_.state)) return;
    const Instant now = clock_.now();
    if (now >= next_look_) {
      next_look_ = now + given_.interval;
      read_requests();
    }
    if (now < next_heartbeat_) return;
    if (status_.state == JobState::running) {
      read_reports();
      status_.memory = workload_.memory();
    }
    watch_time_limit();
    publish();
  }

  void publish() {
    next_heartbeat_ = clock_.now() + looks_between_heartbeats * given_.interval;
    status_.signed_at = clock_.wall();
    const Status published = folder_.publish(status_);
    // Once it is no longer supervised, a resume may have taken the folder away.
    if (!published.ok() && is_supervised(status_.state) && !std::exchange(has_warned_, true)) {
      given_.say("warning: " + published.error().message);
    }
  }

  void on_signal(const Signal& signal) {
    if (signal.number != SIGTERM && signal.number != SIGUSR1) {
      is_interrupted_ = true;
      if (!signal.reached_job) workload_.signal(signal.number);
    } else if (!ask_) {
      ask_ = {"", clock_.wall(), std::min(given_.recipe.signal_deadline, time_left())};
    }
  }

  Duration time_left() const {
    return given_.allocation ? std::max(given_.allocation->end - clock_.wall(), 0ns)
                             : Duration::max();
  }

  void watch_time_limit() {
    if (!given_.allocation || ask_ || status_.state == JobState::suspending) return;
    const WallTime now = clock_.wall();
    // A program that has no store open has nothing to gain from an early stop.
    if (status_.state == JobState::running && !status_.pace) return;
    const Duration needed = time_to_suspend(status_.pace.value_or(JobPace{}), status_.memory,
                                            /*keeps_nodes=*/false, now);
    if (!given_.allocation->is_ending(needed, now)) return;
    given_.say(fmt::format("job {} has {} left of its time limit", folder_.name(),
                           format_duration(time_left())));
    ask_ = {"", now, time_left()};
  }

  void read_requests() {
    const WallTime now = clock_.wall();
    bool is_held = false;
    for (const JobFolder::Received& received : folder_.requests()) {
      const Request& request = received.request;
      if (received.id == lease_) {
        is_held = std::ranges::any_of(request.holders, [&](const Signer& holder) {
          return holder.is_alive(request.renewed, now);
        });
        continue;
      }
      JobStatus as_it_will_be = status_;
      if (ask_) as_it_will_be.state = JobState::suspending;
      std::string reason =
          as_it_will_be.objection(folder_.name(), received.sender, request.preempts);
      if (reason.empty()) {
        ask_ = {received.id, std::min(request.sent, now), request.deadline, request.preempts};
        if (request.preempts) {
          lease_ = received.id;
          is_held = true;
          continue;
        }
      } else {
        if (status_.refusals.size() == most_refusals)
          status_.refusals.erase(status_.refusals.begin());
        status_.refusals.push_back({received.id, std::move(reason)});
        next_heartbeat_ = {};
      }
      folder_.withdraw(received.id);
    }
    if (!is_held && !lease_.empty()) folder_.withdraw(std::exchange(lease_, ""));
  }

  /// Keeps those of the sessions that have a part in a suspend.
  void read_reports() {
    reports_ = workload_.reports();
    for (const Report& report : reports_) note_version(report.version);
    const WallTime oldest =
        (status_.state == JobState::suspending ? status_.suspension->began : clock_.wall()) -
        longest_report_gap;
    std::erase_if(reports_, [&](const Report& report) {
      return !report.has_stopped && (report.is_closed || report.written < oldest);
    });
    status_.pace.reset();
    for (const Report& report : reports_) {
      status_.pace = status_.pace ? combined(*status_.pace, report.pace) : report.pace;
    }
  }

  void note_version(const std::optional<Milestone>& version) {
    if (version && (!status_.version || version->time >= status_.version->time)) {
      status_.version = version;
    }
  }

  bool are_all_saved() const {
    return !reports_.empty() && std::ranges::all_of(reports_, &Report::is_saved);
  }

  bool has_suspended_itself(int exit) const {
    return exit == exit_suspended ||
           (std::ranges::any_of(reports_, &Report::has_stopped) && (exit == 0 || are_all_saved()));
  }

  void suspend() {
    const Ask ask = *std::exchange(ask_, std::nullopt);
    read_reports();
    status_.memory = workload_.memory();
    const Instant now = clock_.now();
    const Duration left = std::max(ask.deadline - (clock_.wall() - ask.began), 0ns);
    const Demand demand = status_.demand_for(left, ask.preempts);
    const SuspendPlan plan = plan_suspend(status_.pace, status_.memory, demand, clock_.wall());
    status_.state = JobState::suspending;
    Suspension& suspension = status_.suspension.emplace(Suspension{
        .request = ask.request, .began = ask.began, .deadline = ask.deadline, .plan = plan});
    if (plan.action != Action::give_up) {
      const Status given =
          workload_.give({plan.stop_within, demand.keeps_nodes, ask.preempts, plan.kill_after});
      if (!given.ok()) suspension.failure = given.error().message;
    }
    if (plan.action == Action::terminate) workload_.signal(SIGTERM);
    publish();

    const std::optional<int> exit = await_save(plan, demand, now + plan.kill_after);
    const WallTime stopped = clock_.wall();
    // Launchers get most of what is left.
    end_processes(now + left - std::min<Duration>((left - plan.kill_after) / 4, 200ms));
    await_staging(demand, now + left - std::min(left / 8, 2 * given_.interval));
    conclude(stopped);
    const bool has_finished = exit == 0 && plan.action != Action::terminate && reports_.empty();
    status_.state = has_finished   ? JobState::finished
                    : ask.preempts ? JobState::preempted
                                   : JobState::suspended;
    publish();
    if (!has_finished) say_standing();
  }

  /// Returns when it is time to kill, with the command's status if it has ended by itself.
  std::optional<int> await_save(const SuspendPlan& plan, const Demand& demand, Instant kill_at) {
    while (true) {
      const std::optional<int> exit = workload_.exit_status();
      read_reports();
      if (exit || clock_.now() >= kill_at) return exit;
      // On other nodes, a flush may die with the job.
      const bool guards_flush = status_.pace && status_.pace->spans_nodes &&
                                status_.pace->is_flushing && !demand.is_urgent;
      if (plan.action == Action::give_up && !guards_flush) return std::nullopt;
      const auto has_answered = [](const Report& one) {
        return one.is_saved || !one.failure.empty();
      };
      if (!reports_.empty() && std::ranges::all_of(reports_, has_answered)) {
        if (std::ranges::any_of(reports_, &Report::is_waiting)) return std::nullopt;
        kill_at = std::min(kill_at, clock_.now() + patience_with_exit);
      }
      pause(std::min(given_.interval / 4, kill_at - clock_.now()));
    }
  }

  void end_processes(Instant force_at) {
    const Instant start = clock_.now();
    force_at = std::min(force_at, start + patience_with_exit);
    while (!workload_.kill(/*launchers_too=*/clock_.now() >= force_at)) {
      if (clock_.now() - start > patience_with_kill) {
        given_.say(fmt::format("warning: processes of job {} won't end", folder_.name()));
        return;
      }
      pause(2ms);
    }
  }

  void await_staging(const Demand& demand, Instant until) {
    std::uint64_t& staged = status_.suspension->staged_bytes;
    while (true) {
      const Workload::Drain drain = workload_.drain();
      note_version(drain.newest);
      if (std::exchange(staged, drain.staged_bytes) == 0 && staged != 0) publish();
      read_reports();
      const bool is_safe = demand.keeps_nodes && are_all_saved();
      if (drain.is_done || (is_safe && staged == 0) || clock_.now() >= until) return;
      pause(std::min(given_.interval / 4, until - clock_.now()));
    }
  }

  void conclude(WallTime stopped) {
    Suspension& suspension = *status_.suspension;
    read_reports();
    suspension.is_over = true;
    suspension.took = std::max(clock_.wall() - suspension.began, 0ns);
    suspension.is_saved = are_all_saved();
    const bool is_exact =
        suspension.is_saved && std::ranges::all_of(reports_, &Report::has_stopped);
    suspension.lost = is_exact ? 0ns : status_.unsaved(stopped);
    for (const Report& report : reports_) {
      if (!report.failure.empty()) suspension.failure = report.failure;
      // The program that is furthest behind counts.
      if (report.is_saved || is_exact || reports_.size() == 1) continue;
      const WallTime since = report.version ? report.version->time : status_.launched;
      suspension.lost = std::max(suspension.lost, stopped - since);
    }
  }

  void say_standing() const {
    given_.say(fmt::format("job {} is {} {}", folder_.name(), name_of(status_.state),
                           describe_standing(status_)));
  }

  int finish_own_suspend() {
    const WallTime stopped = clock_.wall();
    status_.suspension = Suspension{.began = stopped};
    status_.state = JobState::suspending;
    end_processes(clock_.now() + patience_with_exit);
    await_staging({}, clock_.now() + patience_with_exit);
    conclude(stopped);
    status_.state = JobState::suspended;
    say_standing();
    return finish(JobState::suspended, exit_suspended);
  }

  /// Returns whether the job is to go on.
  bool wait_out_preemption() {
    while ((!lease_.empty() || !workload_.drain().is_done) && !ask_ && !is_interrupted_) {
      pause(given_.interval);
    }
    if (!ask_ && !is_interrupted_) {
      given_.say(fmt::format("resuming job {}", folder_.name()));
      return true;
    }
    if (ask_ && !ask_->request.empty()) {
      status_.suspension->request = ask_->request;
      status_.suspension->deadline = ask_->deadline;
      status_.suspension->took = 0s;
    }
    return false;
  }

  int finish(JobState state, int exit) {
    status_.state = state;
    status_.exit_status = exit;
    status_.pace.reset();
    status_.memory = 0;
    publish();
    is_interrupted_ = false;
    Workload::Drain drain = workload_.drain();
    for (; !drain.is_done && !is_interrupted_; drain = workload_.drain())
      pause(given_.interval / 4);
    for (const std::string& failure : drain.failures) given_.say("warning: " + failure);
    note_version(drain.newest);
    publish();
    return exit;
  }

  const JobFolder& folder_;
  Workload& workload_;
  Clock& clock_;
  const Supervision given_;
  JobStatus status_;
  std::vector<Report> reports_;
  std::optional<Ask> ask_;  ///< That has yet to be acted on.
  std::string lease_;       ///< The request that keeps the job preempted.
  Instant next_look_;
  Instant next_heartbeat_;
  bool is_interrupted_ = false;
  bool has_warned_ = false;
};

}  // namespace

Result<int> supervise(const JobFolder& folder, Workload& workload, Clock& clock,
                      Supervision supervision) {
  return Supervisor(folder, workload, clock, std::move(supervision)).run();
}

std::string describe_standing(const JobStatus& status) {
  const Duration lost = status.suspension ? status.suspension->lost : 0s;
  return fmt::format("{}; progress lost: {}",
                     status.version ? fmt::format("at version {} of {}", status.version->version,
                                                  status.version->series)
                                    : "with no version on record",
                     lost == 0s ? "none" : format_duration(lost));
}

}  // namespace perdure::jobs
