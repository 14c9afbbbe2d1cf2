#include "memory/advisor/stopwatch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <map>

#include "base/descriptor.hpp"
#include "base/folder.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/advisor/whole_file.hpp"
#include "storage/remote/url.hpp"

namespace perdure::advisor {
namespace {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> environment;
  for (const auto& [name, value] : changes) environment.push_back(name + '=' + value);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!changes.contains(variable.substr(0, variable.find('=')))) environment.push_back(variable);
  }
  return environment;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn_workload(const Workload& workload, std::vector<std::string> environment,
                             const std::string& output) {
  std::vector<std::string> command = workload.command;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT,
                                     0600);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addchdir_np(&actions, workload.folder.c_str());
  pid_t pid = 0;
  const int cause = ::posix_spawnp(&pid, command.front().c_str(), &actions, nullptr,
                                   pointers_to(command).data(), pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause == 0) return pid;
  return system_failure("run", fmt::format("{} in {}", command.front(), workload.folder), cause);
}

/// Its wait status. It is killed if the patience runs out.
Result<int> await_workload(pid_t pid, const Patience& patience) {
  const Instant deadline = real_clock().now() + patience.timeout;
  // Without this descriptor, which came with Linux 5.3, poll only sleeps.
  const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  pollfd ended{.fd = process.get(), .events = POLLIN};
  const auto is_interrupted = [&] { return patience.interrupted && patience.interrupted(); };
  while (real_clock().now() < deadline && !is_interrupted()) {
    ::poll(&ended, 1, process.valid() ? 100 : 1);
    int status = 0;
    const pid_t found = ::waitpid(pid, &status, WNOHANG);
    if (found == pid) return status;
    if (found < 0) return system_failure("wait for", "the command", errno);
  }
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
  if (patience.end_strays) patience.end_strays();
  if (is_interrupted()) return Error{ErrorKind::io, "it was interrupted"};
  return make_error(ErrorKind::timeout, "it was killed after {}; --timeout gives it longer",
                    format_duration(patience.timeout));
}

Error workload_failure(int status, const std::string& output) {
  const std::string text = read_whole_file(output, 4 * kib).value_or("");
  const std::string_view last = trimmed(split(trimmed(text), '\n').back());
  return make_error(ErrorKind::io, "it {} {}{}{}",
                    WIFEXITED(status) ? "exited with status" : "died of signal",
                    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                    last.empty() ? "" : ", saying: ", printable(last));
}

Result<Timing> time_in_folder(const std::string& folder, const Workload& workload,
                              const std::string& shares, const Access& access,
                              const Patience& patience) {
  const std::string report = folder + "/report";
  const std::string output = folder + "/output";
  std::map<std::string, std::string> variables{{"PERDURE_FAR_LOCAL", shares},
                                               {"PERDURE_FAR_REPORT", report}};
  if (!access.url.empty()) variables[remote::url_variable] = access.url;
  if (!access.token.empty()) variables[remote::token_variable] = access.token;

  const Instant start = real_clock().now();
  PERDURE_ASSIGN(const pid_t pid, spawn_workload(workload, environment_with(variables), output));
  PERDURE_ASSIGN(const int status, await_workload(pid, patience));
  const double seconds = to_seconds(real_clock().now() - start);
  if (status != 0) return workload_failure(status, output);
  return Timing{seconds, read_whole_file(report).value_or("")};
}

}  // namespace

Result<Timing> time_command(const Workload& workload, const std::string& shares,
                            const Access& access, const Patience& patience) {
  const char* const parent = std::getenv("TMPDIR");
  std::string folder = fmt::format("{}/perdure-advise-XXXXXX",
                                   parent != nullptr && *parent == '/' ? parent : "/tmp");
  if (::mkdtemp(folder.data()) == nullptr) return system_failure("create", folder, errno);
  Result<Timing> timing = time_in_folder(folder, workload, shares, access, patience);
  (void)remove_tree(folder);
  if (timing.ok()) return timing;
  return timing.error().within(
      fmt::format("cannot time {} with a local share of {}", workload.name, shares));
}

}  // namespace perdure::advisor
