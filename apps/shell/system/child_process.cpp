#include "system/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace perdure::cli {
namespace {

/// Enough to empty a pipe, yet an end to reading from a grandchild that goes on writing.
constexpr int most_final_reads = 64;

}  // namespace

Result<ChildProcess> ChildProcess::start(std::vector<std::string> command,
                                         std::vector<std::string> environment) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("run", command.front(), errno);
  Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  PERDURE_ASSIGN(const pid_t pid, spawn_child({.command = std::move(command),
                                               .environment = std::move(environment),
                                               .output = writing.get(),
                                               .errors = writing.get(),
                                               .closes_other_descriptors = true}));
  return ChildProcess(pid, std::move(reading));
}

ChildProcess::ChildProcess(ChildProcess&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)),
      output_(std::move(other.output_)),
      unread_(std::move(other.unread_)),
      outcome_(other.outcome_) {}

ChildProcess::~ChildProcess() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::vector<std::string> ChildProcess::read_lines(Duration patience) {
  read_some(patience);
  // If another part of this process has reaped it, its status is unknown.
  int status = W_EXITCODE(255, 0);
  if (pid_ != 0 && ::waitpid(pid_, &status, WNOHANG) != 0) {
    pid_ = 0;
    outcome_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    for (int reads = 0; reads < most_final_reads && read_some(Duration::zero());) ++reads;
    if (!unread_.empty() && unread_.back() != '\n') unread_ += '\n';
  }
  std::vector<std::string> lines;
  for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
    lines.push_back(unread_.substr(0, end));
    unread_.erase(0, end + 1);
  }
  return lines;
}

bool ChildProcess::read_some(Duration patience) {
  // Once the pipe is closed its number is negative, and poll only waits.
  pollfd readable{.fd = output_.get(), .events = POLLIN};
  const auto patience_ms = std::chrono::ceil<std::chrono::milliseconds>(patience).count();
  if (::poll(&readable, 1, static_cast<int>(patience_ms)) <= 0) return false;
  std::array<char, 4096> buffer{};
  const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
  if (count == 0) output_ = Descriptor();
  if (count > 0) unread_.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

Result<ProgramOutput> run_to_end(const std::vector<std::string>& command,
                                 std::vector<std::string> variables, Duration patience) {
  PERDURE_ASSIGN(ChildProcess child,
                 ChildProcess::start(command, environment_with(std::move(variables))));
  const Instant deadline = real_clock().now() + patience;
  ProgramOutput output;
  while (!child.outcome()) {
    if (real_clock().now() > deadline) {
      return make_error(ErrorKind::timeout, "{} doesn't answer", command.front());
    }
    for (std::string& line : child.read_lines(std::chrono::milliseconds(2))) {
      output.lines.push_back(std::move(line));
    }
  }
  output.status = *child.outcome();
  return output;
}

}  // namespace perdure::cli
