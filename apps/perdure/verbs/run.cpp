#include <algorithm>
#include <filesystem>

#include "cluster/jobs/launchers.hpp"
#include "jobs/job_arguments.hpp"
#include "jobs/job_start.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter job_option{"--job", Arity::optional, "Its name (default: the program's)",
                               "NAME"};
constexpr Parameter manager_option{"--manager", Arity::repeated,
                                   "Another user who may suspend it; may be repeated", "USER"};
constexpr Parameter signal_deadline_option{
    "--deadline", Arity::optional, "Of a suspend that SIGTERM or SIGUSR1 begins (default: 30s)",
    "TIME"};
constexpr Parameter transparent_flag{"--transparent", Arity::flag,
                                     "Save an unmodified program, as CRIU's images of it"};
constexpr Parameter cgroup_option{"--cgroup", Arity::optional,
                                  "With --on: a cgroup that is delegated to you", "DIR"};
constexpr Parameter job_command{"COMMAND", Arity::command,
                                "A program, mpirun or srun, with its arguments"};

/// The program's name, with a number if another command has that and may still need it.
std::string default_job_name(const std::string& folder_of_jobs, const jobs::Recipe& recipe) {
  std::string stem = std::filesystem::path(recipe.command.front()).filename();
  if (!jobs::check_job_name(stem + "-1000000").ok()) stem = "job";
  for (int number = 1;; ++number) {
    std::string name = number == 1 ? stem : fmt::format("{}-{}", stem, number);
    const auto folder = jobs::JobFolder::find(folder_of_jobs, name);
    const auto status = folder.ok() ? folder->status(real_clock().wall()) : folder.error();
    if (!status.ok()) return name;
    const jobs::Recipe theirs = folder->recipe().value_or({});
    const bool is_same = theirs.command == recipe.command && theirs.folder == recipe.folder;
    const bool is_over = status->state == jobs::JobState::finished ||
                         (status->state == jobs::JobState::failed && !status->version);
    if (is_over || (is_same && !is_supervised(status->state))) return name;
  }
}

Result<jobs::Recipe> recipe_of(const Arguments& arguments) {
  jobs::Recipe recipe{.command = arguments.all(job_command), .settings = current_settings()};
  std::error_code error;
  recipe.folder = std::filesystem::current_path(error);
  if (error) return system_failure("use", "the current folder", error.value());
  PERDURE_ASSIGN(const auto retries, arguments.number(retries_option, 0));
  recipe.retries = retries.value_or(0);
  for (const std::string& user : arguments.all(manager_option)) {
    PERDURE_ASSIGN(recipe.managers.emplace_back(), jobs::find_user(user));
  }
  if (arguments.has(signal_deadline_option)) {
    PERDURE_ASSIGN(recipe.signal_deadline, arguments.time(signal_deadline_option));
  }
  recipe.is_transparent = arguments.has(transparent_flag);
  recipe.system = arguments.text(system_option);
  if (arguments.has(cgroup_option))
    recipe.cgroup = std::filesystem::absolute(arguments.text(cgroup_option));
  if (recipe.system.empty() && arguments.has(cgroup_option)) {
    return Error{ErrorKind::invalid_argument, "give --on the name of a system"};
  }
  if (recipe.is_transparent && !recipe.system.empty()) {
    return Error{ErrorKind::unsupported,
                 "--transparent can't go with --on: an image keeps its cores and devices"};
  }
  if (recipe.is_transparent && jobs::is_launcher(recipe.command.front())) {
    return make_error(ErrorKind::unsupported,
                      "--transparent can't capture what {} starts: CRIU saves the processes of one "
                      "host, without their connections",
                      recipe.command.front());
  }
  return recipe;
}

Result<Exit> run_run(const Arguments& arguments) {
  PERDURE_ASSIGN(const jobs::Recipe recipe, recipe_of(arguments));
  PERDURE_ASSIGN(const std::string folder, jobs_dir(arguments));
  if (arguments.has(job_option)) return run_job(folder, arguments.text(job_option), recipe);
  // Others may be choosing the same name just now.
  for (int tries = 1;; ++tries) {
    Result<Exit> exit = run_job(folder, default_job_name(folder, recipe), recipe);
    if (!exit.is(ErrorKind::busy) || tries == 100) return exit;
  }
}

}  // namespace

Verb run_verb() {
  return {"run",
          "Run a job that can be suspended, and relaunch it if it crashes",
          {job_option, retries_option, manager_option, signal_deadline_option, transparent_flag,
           system_option, cgroup_option, jobs_dir_option, job_command},
          run_run};
}

}  // namespace perdure::cli
