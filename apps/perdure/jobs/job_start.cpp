#include "jobs/job_start.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/host.hpp"
#include "checkpoint/stopping/record.hpp"
#include "cluster/jobs/launchers.hpp"
#include "jobs/imaged_workload.hpp"
#include "jobs/job_processes.hpp"
#include "jobs/program_workload.hpp"
#include "output/phrases.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

/// For what an earlier supervisor has left to save itself.
constexpr Duration patience_with_orphans = std::chrono::seconds(10);

bool is_kept_setting(std::string_view name) {
  if (name.starts_with("PERDURE_MODULE_") || name.starts_with("PERDURE_TEST_") ||
      name.ends_with("_TOKEN") || name.ends_with("_PASSWORD") || name == "PERDURE_JOB_ID" ||
      name == "PERDURE_JOBS_DIR" || name == "PERDURE_TIME_LIMIT" || name == mailbox_variable) {
    return false;
  }
  return name.starts_with("PERDURE_") || name.starts_with("VELOC_");
}

std::string variable_name(const std::string& entry) { return entry.substr(0, entry.find('=')); }

/// Before 23.02, Slurm puts the end of a job in no variable.
std::optional<Duration> ask_slurm_for_time_left() {
  const char* const job = std::getenv("SLURM_JOB_ID");
  const std::optional<std::string> squeue = find_program("squeue");
  if (job == nullptr || !squeue) return std::nullopt;
  const auto answer = run_to_end({*squeue, "--noheader", "--jobs", job, "--format", "%A %L"});
  // The id of an array's last task also stands for the whole array.
  const std::string mine = fmt::format("{} ", job);
  for (const std::string& line : answer.value_or({}).lines) {
    if (line.starts_with(mine)) return jobs::parse_slurm_time(trimmed(line.substr(mine.size())));
  }
  return std::nullopt;
}

std::optional<Allocation> allocation_of_job() {
  // The job itself reports settings that are wrong.
  const std::optional<Duration> limit = load_settings({}).value_or({}).settings.time_limit;
  const WallTime now = real_clock().wall();
  const std::optional<Allocation> known = find_allocation(limit, now);
  if (known || limit) return known;
  return find_allocation(ask_slurm_for_time_left().value_or(Duration::zero()), now);
}

jobs::JobStatus first_status(const jobs::Recipe& recipe) {
  jobs::JobStatus status;
  status.supervisor = jobs::Signer::of(::getpid());
  status.launched = real_clock().wall();
  status.command = describe_arguments(joined(recipe.command, std::string(1, '\0')));
  status.scheduler_job = scheduler_job_id();
  const char* const requeues = std::getenv("SLURM_RESTART_COUNT");
  status.requeues = whole_number<std::uint32_t>(requeues == nullptr ? "" : requeues).value_or(0);
  status.is_transparent = recipe.is_transparent;
  status.owner = ::geteuid();
  status.managers = recipe.managers;
  return status;
}

void say_of_job(const std::string& message) {
  const std::string line = "perdure: " + message + '\n';
  (void)std::fputs(line.c_str(), stderr);
}

}  // namespace

std::vector<std::string> current_settings() {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (is_kept_setting(variable_name(*entry))) settings.emplace_back(*entry);
  }
  return settings;
}

void adopt_settings(const std::vector<std::string>& settings) {
  for (const std::string& entry : current_settings()) ::unsetenv(variable_name(entry).c_str());
  for (const std::string& entry : settings) {
    ::setenv(variable_name(entry).c_str(), entry.substr(entry.find('=') + 1).c_str(), 1);
  }
}

Result<Exit> run_job(const std::string& jobs_dir, const std::string& name,
                     const jobs::Recipe& recipe) {
  // What can be known to fail must do so before the record of an earlier run is replaced.
  PERDURE_TRY(jobs::check_job_name(name));
  PERDURE_TRY(find_command(recipe.command.front()));
  std::optional<Criu> criu;
  if (recipe.is_transparent) {
    PERDURE_ASSIGN(criu, Criu::find());
  }
  std::unique_ptr<SystemLink> system;
  if (!recipe.system.empty()) {
    PERDURE_ASSIGN(system, SystemLink::open(recipe, jobs_dir, name));
  }
  Clock& clock = real_clock();
  jobs::Supervision supervision{recipe, first_status(recipe), allocation_of_job()};
  const auto earlier = jobs::JobFolder::find(jobs_dir, name);
  const auto before = earlier.ok() ? earlier->status(clock.wall()) : earlier.error();
  const jobs::Recipe old = before.ok() ? earlier->recipe().value_or({}) : jobs::Recipe{};
  // Those two lead to its store.
  if (old.folder == recipe.folder && old.settings == recipe.settings &&
      before->state != jobs::JobState::finished) {
    supervision.status.version = before->version;
  }
  PERDURE_ASSIGN(const jobs::JobFolder folder,
                 jobs::JobFolder::claim(jobs_dir, name, recipe, supervision.status, clock));
  // A job that is inside another one answers only to its own supervisor.
  for (const char* const variable : {mailbox_variable, forwarded_mailbox_variable})
    ::unsetenv(variable);
  if (before.ok() && before->state == jobs::JobState::lost) {
    if (const std::size_t count = end_orphans(folder, clock.now() + patience_with_orphans)) {
      say_of_job(fmt::format("ended {} that job {} had left running",
                             counted(count, "process", "processes"), name));
    }
  }
  jobs::forget_finished_jobs(jobs_dir, clock.wall());

  queue_signals();
  supervision.interval = record::polling_interval(folder.path());
  supervision.take_signal = take_signal;
  supervision.say = say_of_job;
  auto workload = criu ? make_imaged_workload(*criu, name, recipe.command)
                       : make_program_workload(recipe.command, system.get());
  if (!workload.ok()) {
    supervision.status.state = jobs::JobState::failed;
    supervision.status.exit_status = static_cast<std::uint32_t>(Exit::failure);
    (void)folder.publish(supervision.status);
    return workload.error();
  }
  PERDURE_ASSIGN(const int status,
                 jobs::supervise(folder, **workload, clock, std::move(supervision)));
  return static_cast<Exit>(status);
}

}  // namespace perdure::cli
