#include "jobs/job_processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/descriptor.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cluster/jobs/launchers.hpp"
#include "system/child_process.hpp"
#include "system/process_tree.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

sigset_t queued_signals;

bool is_daemon(pid_t process) {
  const std::string name = process_name(process);
  return name == "perdured" || name == "veloc-backend";
}

/// Between fork and exec, so only with what is safe in a signal handler.
void set_up_child(const Spawn& spawn, pid_t parent) {
  if (spawn.group == Spawn::Group::own) ::setpgid(0, 0);
  if (spawn.group == Spawn::Group::own_session) ::setsid();
  if (spawn.signal_at_my_death != 0) ::prctl(PR_SET_PDEATHSIG, spawn.signal_at_my_death);
  if (::getppid() != parent) ::_exit(1);
  if (spawn.output >= 0) {
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::dup2(spawn.output, STDOUT_FILENO);
    ::dup2(spawn.errors, STDERR_FILENO);
    ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

std::vector<pid_t> find_orphans(const jobs::JobFolder& folder) {
  const std::string mark = fmt::format("{}={}/", mailbox_variable, parent_of(folder.path()));
  std::vector<pid_t> found;
  for (const DirectoryEntry& entry : real_file_system().list("/proc").value_or({})) {
    const auto process = whole_number<pid_t>(entry.name);
    if (!process || *process == ::getpid()) continue;
    const std::string variables = read_small_file("/proc/" + entry.name + "/environ").value_or("");
    const auto is_mark = [&](std::string_view variable) { return variable.starts_with(mark); };
    if (std::ranges::any_of(split(variables, '\0'), is_mark) && !is_daemon(*process)) {
      found.push_back(*process);
    }
  }
  // They may then be the next supervisor's, which also sees to the others.
  if (folder.is_superseded()) found.clear();
  return found;
}

}  // namespace

void queue_signals() {
  sigemptyset(&queued_signals);
  for (const int signal : {SIGTERM, SIGUSR1, SIGINT, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&queued_signals, signal);
  }
  sigset_t blocked = queued_signals;
  // Neither a closed pipe nor being in a terminal's background may keep it from a deadline.
  for (const int signal : {SIGPIPE, SIGTTOU}) sigaddset(&blocked, signal);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  (void)std::signal(SIGCHLD, SIG_DFL);
}

std::optional<jobs::Signal> take_signal() {
  siginfo_t info{};
  const timespec no_wait{};
  if (::sigtimedwait(&queued_signals, &info, &no_wait) <= 0) return std::nullopt;
  return jobs::Signal{info.si_signo, info.si_code == SI_KERNEL};
}

Result<std::string> find_command(const std::string& program) {
  if (std::optional<std::string> path = find_program(program)) return *std::move(path);
  const bool has_path = program.find('/') != std::string::npos;
  if (has_path) {
    return system_failure("run", program, ::access(program.c_str(), X_OK) == 0 ? EISDIR : errno);
  }
  return make_error(ErrorKind::not_found, "cannot run {}: it is not on PATH", in_quotes(program));
}

std::vector<pid_t> job_processes_below(pid_t ancestor, const std::vector<pid_t>& apart_from) {
  std::vector<pid_t> found = descendants_of(ancestor, apart_from);
  std::erase_if(found, is_daemon);
  return found;
}

std::uint64_t resident_bytes_of(const std::vector<pid_t>& processes) {
  std::uint64_t total = 0;
  for (const pid_t process : processes)
    total += resident_bytes(static_cast<std::uint32_t>(process));
  return total;
}

JobProcesses::JobProcesses() : inherited_(descendants_of(::getpid())) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Result<pid_t> JobProcesses::start(Spawn spawn) {
  PERDURE_ASSIGN(const std::string program, find_command(spawn.command.front()));
  std::vector<std::string> environment = environment_with(std::move(spawn.variables));
  const std::vector<char*> arguments = exec_array(spawn.command);
  const std::vector<char*> variables = exec_array(environment);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("run", program, errno);
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return system_failure("run", program, errno);
  if (child == 0) {
    set_up_child(spawn, parent);
    ::execvpe(program.c_str(), arguments.data(), variables.data());
    [[maybe_unused]] const ssize_t told = ::write(writing.get(), &errno, sizeof errno);
    ::_exit(127);
  }
  ::close(writing.release());
  int cause = 0;
  if (::read(reading.get(), &cause, sizeof cause) > 0) return system_failure("run", program, cause);
  told_.clear();
  return child;
}

std::map<pid_t, int> JobProcesses::reap() {
  std::map<pid_t, int> ended;
  int status = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    ended[child] = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    std::erase(inherited_, child);
  }
  return ended;
}

std::vector<pid_t> JobProcesses::all() const { return job_processes_below(::getpid(), inherited_); }

bool JobProcesses::kill(bool launchers_too) {
  const std::vector<pid_t> left = all();
  for (const pid_t process : left) {
    if (launchers_too || !jobs::is_launcher(process_name(process))) {
      ::kill(process, SIGKILL);
    } else if (told_.insert(process).second) {
      ::kill(process, SIGTERM);
    }
  }
  return left.empty();
}

std::size_t end_orphans(const jobs::JobFolder& folder, Instant kill_at) {
  Clock& clock = real_clock();
  std::vector<pid_t> left = find_orphans(folder);
  const std::size_t count = left.size();
  for (const pid_t process : left) ::kill(process, SIGTERM);
  const Instant give_up_at = std::max(kill_at, clock.now()) + std::chrono::seconds(10);
  for (; !left.empty() && clock.now() < give_up_at; left = find_orphans(folder)) {
    if (clock.now() >= kill_at) {
      for (const pid_t process : left) ::kill(process, SIGKILL);
    }
    clock.sleep(std::chrono::milliseconds(20));
  }
  return count;
}

}  // namespace perdure::cli
