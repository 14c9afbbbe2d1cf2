#include <csignal>
#include <cstdlib>

#include "base/log.hpp"
#include "base/units.hpp"
#include "checkpoint/stopping/record.hpp"
#include "jobs/room.hpp"
#include "jobs/suspend_steps.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter memory_option{
    "--memory", Arity::optional, "For both jobs together on this host (default: what it can spare)",
    "SIZE"};
constexpr Parameter wait_flag{"--wait", Arity::flag,
                              "Start the command only when the job has gone, as for its GPUs"};
constexpr Parameter urgent_command{"COMMAND", Arity::command, "The urgent job"};

/// Runs the urgent command while a job steps aside, and keeps that job away until it has ended.
class Preemption {
 public:
  Preemption(const FoundJob& job, const jobs::Request& request, std::vector<std::string> command)
      : job_(job),
        request_(request),
        petition_(job.folder, clock_, request),
        interval_(record::polling_interval(job.folder.path())),
        command_(std::move(command)) {}

  Result<int> run(bool overlaps, std::optional<std::uint64_t> budget) {
    PERDURE_TRY(petition_.send());
    if (const Status gone = await_job(overlaps, budget); !gone.ok()) {
      if (urgent_ == 0) return gone.error();
      room_->hold();
      warn(after_failure(gone.error(), job_, request_).message);
    }
    room_.reset();
    if (urgent_ == 0 && !exit_status_) PERDURE_TRY(start_urgent({}));
    while (!exit_status_) pause(interval_ / 4);
    return *exit_status_;
  }

 private:
  Status await_job(bool overlaps, std::optional<std::uint64_t> budget) {
    std::optional<jobs::JobStatus> status;
    for (Instant next_look;; pause(std::chrono::milliseconds(1))) {
      if (clock_.now() >= next_look) {
        next_look = clock_.now() + interval_ / 4;
        const bool is_new = !status;
        PERDURE_ASSIGN(status, petition_.look());
        if (status && is_new) print_plan(stderr, status->suspension->plan, *status);
      }
      if (!status && exit_status_) return {};
      if (!status) continue;
      if (status->suspension->is_over) break;
      if (overlaps && !room_ && !exit_status_) {
        room_.emplace(static_cast<pid_t>(status->supervisor.pid), processes_, budget);
        // Otherwise its restore would read all before it takes any of the room.
        const bool is_chosen = std::getenv("PERDURE_CHECK_FIRST") != nullptr;
        PERDURE_TRY(start_urgent(is_chosen
                                     ? std::vector<std::string>()
                                     : std::vector<std::string>{"PERDURE_CHECK_FIRST=false"}));
      }
      if (room_) room_->regulate(status->suspension->staged_bytes);
    }
    (void)print_outcome(stderr, job_.folder.name(), *status);
    return {};
  }

  Status start_urgent(std::vector<std::string> variables) {
    PERDURE_ASSIGN(urgent_, processes_.start({.command = command_,
                                              .variables = std::move(variables),
                                              .signal_at_my_death = SIGCONT}));
    petition_.add_holder(urgent_);
    return {};
  }

  void pause(Duration duration) {
    clock_.sleep(duration);
    petition_.renew();
    const std::map<pid_t, int> ended = processes_.reap();
    if (!exit_status_ && ended.contains(urgent_)) exit_status_ = ended.at(urgent_);
    while (const std::optional<jobs::Signal> signal = take_signal()) {
      if (exit_status_) continue;
      if (urgent_ == 0) {
        exit_status_ = 128 + signal->number;
      } else if (!signal->is_from_terminal) {
        ::kill(urgent_, signal->number);
      }
    }
  }

  Clock& clock_ = real_clock();
  const FoundJob& job_;
  const jobs::Request request_;
  jobs::Petition petition_;
  Duration interval_;
  std::vector<std::string> command_;
  JobProcesses processes_;
  std::optional<Room> room_;
  pid_t urgent_ = 0;
  std::optional<int> exit_status_;
};

Result<Exit> run_preempt(const Arguments& arguments) {
  jobs::Request request{.sent = real_clock().wall(), .preempts = true};
  PERDURE_ASSIGN(request.deadline, arguments.time(deadline_option));
  const std::vector<std::string> command = arguments.all(urgent_command);
  const bool as_json = arguments.has(json_flag);
  if (as_json && !arguments.has(dry_run_flag)) {
    return Error{ErrorKind::invalid_argument,
                 "--json needs --dry-run, since the output is otherwise the command's"};
  }
  PERDURE_TRY(find_command(command.front()));
  std::optional<std::uint64_t> budget;
  if (arguments.has(memory_option)) {
    PERDURE_ASSIGN(budget, arguments.value(memory_option, parse_size));
  }
  PERDURE_ASSIGN(const FoundJob job, find_job(arguments));
  PERDURE_ASSIGN(const SuspendPlan plan, foresee(job, request));

  // Only memory that can be watched from here can be shared out.
  const jobs::Signer& supervisor = job.status.supervisor;
  const bool overlaps = !arguments.has(wait_flag) && supervisor.is_here() &&
                        !job.status.is_transparent &&
                        !(job.status.pace && job.status.pace->spans_nodes) &&
                        !job_processes_below(static_cast<pid_t>(supervisor.pid)).empty();
  if (as_json) {
    print_json({{"dry_run", true},
                {"job", job.folder.name()},
                {"plan", plan_fields(plan)},
                {"overlaps", overlaps}});
    return Exit::success;
  }
  if (arguments.has(dry_run_flag)) {
    print_plan(stdout, plan, job.status);
    print_likely_loss(plan, job.status);
    fmt::print("the command would start {}\n",
               overlaps ? "at once, and grow into the memory that the job gives back"
                        : "when the job has gone");
    return Exit::success;
  }
  queue_signals();
  const Result<int> status = Preemption(job, request, command).run(overlaps, budget);
  if (!status.ok()) return after_failure(status.error(), job, request);
  return static_cast<Exit>(*status);
}

}  // namespace

Verb preempt_verb() {
  return {"preempt",
          "Run an urgent command in a job's place, and then let the job go on",
          {job_argument, deadline_option, memory_option, wait_flag, dry_run_flag, json_flag,
           jobs_dir_option, urgent_command},
          run_preempt};
}

}  // namespace perdure::cli
