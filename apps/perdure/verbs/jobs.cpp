#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "jobs/suspend_steps.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter one_job_argument{"NAME", Arity::optional, "Only this job"};

std::optional<Duration> suspend_time_of(const jobs::JobStatus& status) {
  if (status.state != jobs::JobState::running || !status.pace) return std::nullopt;
  return time_to_suspend(*status.pace, status.memory, status.demand_for({}, false).keeps_nodes,
                         real_clock().wall());
}

Json job_fields(const FoundJob& job) {
  const jobs::JobStatus& status = job.status;
  const std::optional<Duration> to_suspend = suspend_time_of(status);
  return Json::Object{{"name", job.folder.name()},
                      {"state", name_of(status.state)},
                      {"last_version", version_fields(status.version)},
                      {"seconds_to_suspend", to_suspend ? Json(to_seconds(*to_suspend)) : Json()},
                      {"host", status.supervisor.host},
                      {"pid", status.supervisor.pid},
                      {"launches", status.launches},
                      {"exit_status", status.exit_status},
                      {"command", status.command}};
}

void print_jobs(const std::vector<FoundJob>& all) {
  Table table({{"JOB"},
               {"STATE"},
               {"HOST"},
               {"LAST VERSION"},
               {"AGE", Align::right},
               {"TO SUSPEND", Align::right},
               {"COMMAND"}});
  for (const auto& [folder, status] : all) {
    const std::optional<Milestone>& version = status.version;
    const std::optional<Duration> to_suspend = suspend_time_of(status);
    table.add({folder.name(), std::string(name_of(status.state)), printable(status.supervisor.host),
               version ? fmt::format("{}@{}", printable(version->series), version->version) : "-",
               version ? format_age(version->time) : "-",
               to_suspend ? format_duration(*to_suspend) : "-", printable(status.command)});
  }
  table.print();
}

Result<Exit> run_jobs(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string folder_of_jobs, jobs_dir(arguments));
  std::vector<std::string> names = arguments.all(one_job_argument);
  if (names.empty()) {
    PERDURE_ASSIGN(names, jobs::list_jobs(folder_of_jobs));
  }
  std::vector<FoundJob> all;
  for (const std::string& name : names) {
    const Arguments one({{std::string(job_argument.name), {name}},
                         {std::string(jobs_dir_option.name), {folder_of_jobs}}});
    Result<FoundJob> job = find_job(one);
    if (arguments.has(one_job_argument)) PERDURE_TRY(job);
    job.ok() ? all.push_back(*std::move(job)) : warn(job.error().message);
  }
  if (arguments.has(json_flag)) {
    print_json({{"jobs", json_array(all, job_fields)}});
  } else if (all.empty()) {
    fmt::print("no jobs in {}\n", folder_of_jobs);
  } else {
    print_jobs(all);
  }
  return Exit::success;
}

}  // namespace

Verb jobs_verb() {
  return {"jobs",
          "List your jobs, with their last versions and how long a suspend would take",
          {one_job_argument, json_flag, jobs_dir_option},
          run_jobs};
}

}  // namespace perdure::cli
