#include "memory/advisor/stopwatch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/folder.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/advisor/whole_file.hpp"
#include "storage/remote/url.hpp"

namespace perdure::advisor {
namespace {

Result<pid_t> spawn_workload(const Workload& workload, std::vector<std::string> variables,
                             const std::string& output) {
  const Descriptor file(::open(output.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file.valid()) return system_failure("create", output, errno);
  return spawn_child({.command = workload.command,
                      .environment = environment_with(std::move(variables)),
                      .output = file.get(),
                      .errors = file.get(),
                      .folder = workload.folder,
                      .searches_path = true});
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
  std::vector<std::string> variables{"PERDURE_FAR_LOCAL=" + shares, "PERDURE_FAR_REPORT=" + report};
  if (!access.url.empty()) variables.push_back(remote::url_variable + ('=' + access.url));
  if (!access.token.empty()) variables.push_back(remote::token_variable + ('=' + access.token));

  const Instant start = real_clock().now();
  PERDURE_ASSIGN(const pid_t pid, spawn_workload(workload, std::move(variables), output));
  PERDURE_ASSIGN(const int status, await_workload(pid, patience));
  const double seconds = to_seconds(real_clock().now() - start);
  if (status != 0) return workload_failure(status, output);
  return Timing{seconds, read_whole_file(report).value_or("")};
}

}  // namespace

Result<Timing> time_command(const Workload& workload, const std::string& shares,
                            const Access& access, const Patience& patience) {
  const std::string parent = environment_value("TMPDIR");
  std::string folder = (parent.starts_with('/') ? parent : "/tmp") + "/perdure-advise-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return system_failure("create", folder, errno);
  Result<Timing> timing = time_in_folder(folder, workload, shares, access, patience);
  (void)remove_tree(folder);
  if (timing.ok()) return timing;
  return timing.error().within(
      fmt::format("cannot time {} with a local share of {}", workload.name, shares));
}

}  // namespace perdure::advisor
