#include "launcher.hpp"

#include <unistd.h>

#include <csignal>

#include "base/units.hpp"
#include "system/child_process.hpp"
#include "system/process_tree.hpp"
#include "system/programs.hpp"

namespace perdure::bench {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_start = 1min;

volatile std::sig_atomic_t interrupted = 0;

std::vector<std::string> environment_for(const Job& job) {
  std::map<std::string, std::string> variables = job.variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  // Unless told otherwise, Open MPI refuses root, and counts a core's two threads as one slot.
  variables.insert({{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"}});
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(name + '=' + value);
  return entries;
}

Result<std::vector<std::string>> command_for(const Job& job) {
  const auto launcher = cli::find_mpi_launcher();
  if (!launcher) return Error{ErrorKind::not_found, "mpiexec is not in PATH"};
  const auto program = cli::find_companion(job.program);
  if (!program) {
    return make_error(ErrorKind::not_found, "{} is neither beside perdure-bench nor in PATH",
                      job.program);
  }
  std::vector<std::string> command{*launcher, "-n", std::to_string(job.ranks), *program};
  command.insert(command.end(), job.arguments.begin(), job.arguments.end());
  return command;
}

/// Collects output until the job ends. Its failure is of the kind `busy` if it never got going.
Status follow(const Plan& plan, const Job& job, cli::ChildProcess& child,
              std::vector<std::string>& output) {
  bool alive = job.sign_of_life.empty();
  Instant last_heard = real_clock().now();
  const auto failure = [&](std::string message) {
    return Error{alive ? ErrorKind::io : ErrorKind::busy, std::move(message)};
  };
  while (!child.outcome()) {
    if (is_interrupted()) return Error{ErrorKind::io, "was interrupted"};
    for (std::string& line : child.read_lines(job.while_running ? 10ms : 100ms)) {
      last_heard = real_clock().now();
      alive = alive || line.starts_with(job.sign_of_life);
      output.push_back(std::move(line));
    }
    if (job.while_running) job.while_running();
    const Duration patience = alive || output.empty() ? plan.timeout : longest_start;
    if (real_clock().now() - last_heard > patience) {
      return failure(fmt::format("was silent for {}", format_duration(patience)));
    }
  }
  if (*child.outcome() == 0) return {};
  return failure(fmt::format("ended with status {}", *child.outcome()));
}

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    std::signal(number, [](int) { interrupted = 1; });
  }
}

bool is_interrupted() { return interrupted != 0; }

Result<std::vector<std::string>> launch(const Plan& plan, const Job& job) {
  PERDURE_ASSIGN(std::vector<std::string> command, command_for(job));
  const cli::DescendantGuard descendants;
  PERDURE_ASSIGN(auto child, cli::ChildProcess::start(std::move(command), environment_for(job)));
  std::vector<std::string> output;
  const Status status = follow(plan, job, child, output);
  if (status.ok()) return output;

  // The launcher gets the chance to end its ranks in good order before `child` kills it.
  if (!child.outcome() && ::kill(child.pid(), SIGTERM) == 0) {
    for (int look = 0; look < 50 && !child.outcome(); ++look) child.read_lines(100ms);
  }
  Error error = status.error();
  error.message = job.program + ' ' + error.message;
  for (const std::string& line : output) {
    if (!line.starts_with("result ")) error.message += "\n    " + line;
  }
  return error;
}

}  // namespace perdure::bench
