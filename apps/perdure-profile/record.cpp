#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "actions.hpp"
#include "analysis/recording/folder.hpp"
#include "base/bytes.hpp"
#include "base/host.hpp"
#include "base/plugin.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter recording_option{"-o,--output", Arity::required,
                                     "A new or empty folder for the recording", "RUN"};
constexpr Parameter recording_limit_option{
    "--max-size", Arity::optional,
    "The most disk for each host (default: 1GiB); beyond it, calls are only counted", "SIZE"};
constexpr Parameter recorded_command{"COMMAND", Arity::command,
                                     "A program, script or launcher, with its arguments"};

constexpr std::string_view recorder_name = "libperdure-recorder.so";
constexpr std::uint64_t least_recording_limit = 64 * kib;

std::string inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

/// "NAME=first:what it was".
std::string put_first(const char* variable, const std::string& first) {
  const std::string rest = inherited(variable);
  if ((rest + ':').starts_with(first + ':')) return fmt::format("{}={}", variable, rest);
  return fmt::format("{}={}{}{}", variable, first, rest.empty() ? "" : ":", rest);
}

/// What this process has in common with the other ranks that were started with it, if it is one.
std::string launch_of_rank() {
  if (const std::string name = inherited("PMIX_NAMESPACE"); !name.empty()) {
    return fmt::format("pmix {} {}", name, inherited("OMPI_MCA_orte_precondition_transports"));
  }
  // MPICH's launcher gives no name, but one process starts all ranks of a host.
  if (!inherited("MPI_LOCALRANKID").empty()) {
    return fmt::format("parent {} {}", host_name(), ::getppid());
  }
  if (const std::string step = inherited("SLURM_STEP_ID"); !step.empty()) {
    return fmt::format("slurm {} {} {}", inherited("SLURM_JOB_ID"), step,
                       inherited("SLURM_RESTART_COUNT"));
  }
  return "";
}

Result<std::vector<std::string>> preloading_variables() {
  const std::optional<std::string> path = find_plugin(fmt::format("perdure/{}", recorder_name));
  if (!path) {
    return make_error(ErrorKind::not_found,
                      "cannot record: {} isn't among Perdure's libraries; install Perdure again",
                      recorder_name);
  }
  if (path->find(':') != std::string::npos) {
    return make_error(ErrorKind::unsupported,
                      "cannot preload {}: the loader takes no colon in a path; move Perdure",
                      *path);
  }
  // AddressSanitizer would otherwise refuse to run behind another library.
  std::vector variables{put_first("ASAN_OPTIONS", "verify_asan_link_order=0")};
  if (path->find(' ') == std::string::npos) {
    variables.push_back(put_first("LD_PRELOAD", *path));
  } else {
    variables.push_back(put_first("LD_PRELOAD", std::string(recorder_name)));
    variables.push_back(put_first("LD_LIBRARY_PATH", path->substr(0, path->rfind('/'))));
  }
  return variables;
}

Result<recording::NewRecording> recording_from(const Arguments& arguments) {
  recording::NewRecording run{.launch = launch_of_rank()};
  for (const char* variable : {"SLURM_PROCID", "PMI_RANK", "PMIX_RANK"}) {
    const std::string rank = inherited(variable);
    std::from_chars(rank.data(), rank.data() + rank.size(), run.rank);
  }
  PERDURE_ASSIGN(run.limit_bytes, arguments.value(recording_limit_option, parse_size, gib));
  if (run.limit_bytes < least_recording_limit) {
    return make_error(ErrorKind::invalid_argument, "--max-size must be at least {}",
                      format_size(least_recording_limit));
  }
  for (const std::string& word : arguments.all(recorded_command)) run.command += word + '\0';
  run.command = recording::describe_command(run.command);
  return run;
}

/// Becomes the command, so that its status, signals and terminal are as they would be without this.
Result<Exit> run_record(const Arguments& arguments) {
  std::vector<std::string> command = arguments.all(recorded_command);
  if (!find_program(command.front())) {
    const bool is_path = command.front().find('/') != std::string::npos;
    return make_error(ErrorKind::not_found, "cannot run {}: {}", in_quotes(command.front()),
                      is_path ? "there is no such program to execute" : "it is not on PATH");
  }
  PERDURE_ASSIGN(const recording::NewRecording run, recording_from(arguments));
  PERDURE_ASSIGN(std::vector<std::string> variables, preloading_variables());
  const std::string folder = std::filesystem::absolute(arguments.text(recording_option));
  PERDURE_TRY(recording::begin_recording(folder, run));

  variables.push_back(fmt::format("{}={}", recording::folder_variable,
                                  std::filesystem::canonical(folder).string()));
  variables = environment_with(std::move(variables));
  ::execvpe(command.front().c_str(), exec_array(command).data(), exec_array(variables).data());
  return system_failure("run", command.front(), errno);
}

}  // namespace

Verb record_action() {
  return {"record",
          "Run a command, and record its I/O, MPI waits, phases and use of resources",
          {recording_option, recording_limit_option, recorded_command},
          run_record};
}

}  // namespace perdure::cli
