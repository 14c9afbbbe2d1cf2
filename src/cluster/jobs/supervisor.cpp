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
/// A job that is still running so long after an interrupt has taken it in its stride.
constexpr Duration longest_interrupt = 60s;
constexpr std::size_t most_refusals = 16;

/// A reason to suspend.
struct Ask {
  std::string request;
  WallTime began;
  Duration deadline{0};
  bool preempts = false;
};

/// One that can't be read just now still holds.
bool is_held(const Result<Request>& lease, WallTime now) {
  if (!lease.ok()) return !lease.is(ErrorKind::not_found);
  return std::ranges::any_of(
      lease->holders, [&](const Signer& holder) { return holder.is_alive(lease->renewed, now); });
}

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
      const std::optional<int> exit = await_exit();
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
      if (retries == 0 || is_interrupted()) return finish(JobState::failed, *exit);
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

  /// Nothing, if there is a reason to suspend.
  std::optional<int> await_exit() {
    std::optional<int> exit;
    while (!ask_ && !(exit = workload_.exit_status())) pause(given_.interval);
    const bool has_crashed = exit && *exit != 0 && *exit != exit_suspended;
    while (has_crashed && !ask_ && !is_interrupted() && workload_.is_crash_in_doubt()) {
      pause(given_.interval);
    }
    // A signal to the whole group may have ended the job since the last pause.
    take_signals();
    return ask_ ? std::nullopt : exit;
  }

  void take_signals() {
    while (const std::optional<Signal> signal = given_.take_signal()) on_signal(*signal);
  }

  /// Every wait goes through here, so that signals and requests are always answered.
  void pause(Duration duration) {
    clock_.sleep(std::max(duration, 0ns));
    take_signals();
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
    if (published.ok() || !is_supervised(status_.state)) return;
    if (status_.state != JobState::suspending && !ask_ && folder_.is_superseded()) {
      given_.say(
          fmt::format("job {} has been taken for lost and resumed elsewhere", folder_.name()));
      on_signal({SIGTERM});
      has_warned_ = true;
    }
    if (!std::exchange(has_warned_, true)) given_.say("warning: " + published.error().message);
  }

  void on_signal(const Signal& signal) {
    if (signal.number != SIGTERM && signal.number != SIGUSR1) {
      interrupted_until_ = clock_.now() + longest_interrupt;
      workload_.signal(signal);
    } else if (!ask_) {
      ask_ = {"", clock_.wall(), std::min(given_.recipe.signal_deadline, time_left())};
    }
  }

  bool is_interrupted() const { return clock_.now() < interrupted_until_; }

  /// A limit that has passed must have been raised.
  Duration time_left() const {
    const WallTime now = clock_.wall();
    return given_.allocation && given_.allocation->end > now ? given_.allocation->end - now
                                                             : Duration::max();
  }

  void watch_time_limit() {
    if (time_left() == Duration::max() || ask_ || status_.state == JobState::suspending) return;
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
    if (is_leased_) is_leased_ = is_held(folder_.request(lease_), now);
    for (const JobFolder::Received& received : folder_.requests()) {
      const Request& request = received.request;
      if (received.id == lease_) {
        // One that has lapsed may yet be renewed.
        if (!is_leased_) folder_.withdraw(lease_);
        if (status_.state == JobState::suspending &&
            request.deadline < status_.suspension->deadline) {
          status_.suspension->deadline = request.deadline;
          hurry(request.deadline - (now - status_.suspension->began));
        }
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
          is_leased_ = true;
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
    const Duration left = std::clamp(ask.deadline - (clock_.wall() - ask.began), 0ns, time_left());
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
    // What a program says after SIGTERM doesn't show that it has finished.
    const bool is_terminated = plan.action == Action::terminate && !workload_.exit_status();
    if (is_terminated) workload_.signal({SIGTERM});
    publish();

    deadline_ = now + left;
    kill_at_ = now + plan.kill_after;
    const std::optional<int> exit = await_save(plan, demand);
    const WallTime stopped = clock_.wall();
    // Launchers get most of what is left.
    end_processes(deadline_ - std::min<Duration>((deadline_ - kill_at_) / 4, 200ms));
    await_staging(demand, deadline_ - std::min(left / 8, 2 * given_.interval));
    conclude(stopped);
    const bool has_finished = exit == 0 && !is_terminated && reports_.empty();
    status_.state = has_finished   ? JobState::finished
                    : ask.preempts ? JobState::preempted
                                   : JobState::suspended;
    publish();
    if (!has_finished) say_standing();
  }

  /// Returns when it is time to kill, with the command's status if it has ended by itself.
  std::optional<int> await_save(const SuspendPlan& plan, const Demand& demand) {
    while (true) {
      if (ask_) hurry(ask_->deadline - (clock_.wall() - ask_->began));
      const std::optional<int> exit = workload_.exit_status();
      read_reports();
      if (exit || clock_.now() >= kill_at_) return exit;
      // On other nodes, a flush may die with the job.
      const bool guards_flush = status_.pace && status_.pace->spans_nodes &&
                                status_.pace->is_flushing && !demand.is_urgent;
      if (plan.action == Action::give_up && !guards_flush) return std::nullopt;
      const auto has_answered = [](const Report& one) {
        return one.is_saved || !one.failure.empty();
      };
      if (!reports_.empty() && std::ranges::all_of(reports_, has_answered)) {
        if (std::ranges::any_of(reports_, &Report::is_waiting)) return std::nullopt;
        kill_at_ = std::min(kill_at_, clock_.now() + patience_with_exit);
      }
      pause(std::min(given_.interval / 4, kill_at_ - clock_.now()));
    }
  }

  /// For a signal that comes during a suspend.
  void hurry(Duration left) {
    if (clock_.now() + left >= deadline_ - given_.interval) return;
    deadline_ = clock_.now() + left;
    kill_at_ =
        std::min(kill_at_,
                 clock_.now() + plan_suspend({}, status_.memory, {left}, clock_.wall()).kill_after);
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
    const Workload::Drain drain = workload_.drain();
    read_reports();
    suspension.is_over = true;
    suspension.took = std::max(clock_.wall() - suspension.began, 0ns);
    suspension.is_stranded = !drain.failures.empty();
    if (suspension.is_stranded) suspension.failure = drain.failures.front();
    // A program that didn't stop by itself may have got no further than staging.
    const bool have_stopped = std::ranges::all_of(reports_, &Report::has_stopped);
    suspension.is_saved = are_all_saved() && (have_stopped || !suspension.is_stranded);
    // What was complete only in the staging of several nodes may go with them.
    if (!suspension.is_saved && status_.pace && status_.pace->spans_nodes && drain.newest) {
      status_.version = drain.newest;
    }
    suspension.lost = suspension.is_saved && have_stopped ? 0ns : status_.unsaved(stopped);
    // The program that is furthest behind counts.
    for (const Report& report : reports_) {
      if (!report.failure.empty()) suspension.failure = report.failure;
      const WallTime since = report.version ? report.version->time : status_.launched;
      const Duration behind = reports_.size() > 1 ? stopped - since : 0ns;
      suspension.lost = std::max(suspension.lost, report.is_saved ? report.unsaved : behind);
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
    while ((!workload_.drain().is_done || is_leased_) && !ask_ && !is_interrupted()) {
      pause(given_.interval);
    }
    if (!ask_ && !is_interrupted()) {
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
    interrupted_until_ = {};
    Workload::Drain drain = workload_.drain();
    for (; !drain.is_done && !is_interrupted(); drain = workload_.drain())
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
  std::string lease_;       ///< The last request to preempt the job.
  bool is_leased_ = false;
  Instant deadline_;  ///< With the next, of the suspend in progress.
  Instant kill_at_;
  Instant next_look_;
  Instant next_heartbeat_;
  Instant interrupted_until_;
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
