#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cluster/jobs/launchers.hpp"
#include "jobs/job_arguments.hpp"
#include "jobs/job_start.hpp"
#include "system/programs.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter new_ranks_option{"--ranks", Arity::optional,
                                     "Give its launcher this number of ranks", "N"};
constexpr Parameter new_command{"COMMAND", Arity::optional_command,
                                "In place of the one that it had"};

Result<Exit> run_resume(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto ranks, arguments.number(new_ranks_option, 1));
  PERDURE_ASSIGN(const auto retries, arguments.number(retries_option, 0));
  PERDURE_ASSIGN(const std::string folder_of_jobs, jobs_dir(arguments));
  PERDURE_ASSIGN(const jobs::JobFolder folder,
                 jobs::JobFolder::find(folder_of_jobs, arguments.text(job_argument)));
  PERDURE_ASSIGN(jobs::Recipe recipe, folder.recipe());
  // A power cut may have torn the status, which must not keep the job from running.
  if (folder.status(real_clock().wall()).value_or({}).state == jobs::JobState::finished &&
      !arguments.has(new_command)) {
    return make_error(ErrorKind::wrong_state,
                      "job {} has finished; to go on from its last version, give a command after "
                      "`--`",
                      folder.name());
  }
  if (recipe.is_transparent &&
      (ranks || arguments.has(new_command) || arguments.has(system_option))) {
    return make_error(ErrorKind::unsupported,
                      "job {} is saved as process images, so its command can't change",
                      folder.name());
  }
  if (::chdir(recipe.folder.c_str()) != 0) {
    return system_failure("enter the job's folder", recipe.folder, errno);
  }
  ::setenv("PWD", recipe.folder.c_str(), 1);
  adopt_settings(recipe.settings);
  if (arguments.has(new_command)) recipe.command = arguments.all(new_command);
  if (ranks) {
    const auto is_program = [](const std::string& word) {
      return find_program(word).has_value() || word.ends_with(".py");
    };
    PERDURE_ASSIGN(recipe.command, jobs::with_ranks(recipe.command, *ranks, is_program));
  }
  if (arguments.has(system_option)) recipe.system = arguments.text(system_option);
  recipe.retries = retries.value_or(recipe.retries);
  return run_job(folder_of_jobs, folder.name(), recipe);
}

}  // namespace

Verb resume_verb() {
  return {
      "resume",
      "Run a job again, in its folder and with its settings",
      {job_argument, new_ranks_option, retries_option, system_option, jobs_dir_option, new_command},
      run_resume};
}

}  // namespace perdure::cli
