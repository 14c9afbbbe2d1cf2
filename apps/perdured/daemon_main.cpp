#include "daemon_main.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <cerrno>
#include <csignal>

#include "base/file_system.hpp"
#include "base/log.hpp"
#include "checkpoint/engine/local_socket.hpp"
#include "training/models/launch.hpp"
#include "training/models/server.hpp"

namespace perdure {
namespace {

/// A launcher waits until every copy of its pipes is closed.
void close_inherited_descriptors() {
  for (const DirectoryEntry& entry : real_file_system().list("/proc/self/fd").value_or({})) {
    const int number = std::stoi(entry.name);
    if (number > STDERR_FILENO) ::close(number);
  }
}

/// Leaves the job's process group, which is what launchers kill.
void leave_the_job() {
  ::setsid();
  [[maybe_unused]] const int moved = ::chdir("/");
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::dup2(nothing.get(), stream);
  }
}

/// The daemon inherits the core of the rank that started it, and must not take turns with it there.
void keep_out_of_the_way() {
  cpu_set_t all;
  CPU_ZERO(&all);
  for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &all);
  ::sched_setaffinity(0, sizeof all, &all);
  const sched_param priority{};
  ::sched_setscheduler(0, SCHED_BATCH, &priority);
}

/// Each rank costs a descriptor, and so does each slot that waits for its flush.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Descriptor descriptor_for_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&signals, number);
  Descriptor stop(::signalfd(-1, &signals, SFD_CLOEXEC));
  // Schedulers send these to every process of a job, meaning them for the application.
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}) sigaddset(&signals, number);
  ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  return stop;
}

int fail(const Error& error) {
  log_error(error.message);
  return could_not_do_it;
}

}  // namespace

int run_daemon(const std::string& socket, DaemonStart start, const DaemonOptions& options) {
  if (start.detaches) close_inherited_descriptors();
  const Descriptor stop = descriptor_for_stop_signals();
  Result<Descriptor> listener = listen_on(socket);
  if (!listener.ok() && !listener.is(ErrorKind::exists)) return fail(listener.error());
  if (start.announces) {
    fmt::print("ready\n");
    (void)std::fflush(stdout);
  }
  if (!listener.ok()) return 0;
  if (start.detaches) {
    const pid_t child = ::fork();
    if (child < 0) return fail(system_failure("start", "the daemon", errno));
    if (child > 0) return 0;
    leave_the_job();
  }
  keep_out_of_the_way();
  raise_descriptor_limit();
  const Status served =
      without_exceptions([&] { return serve_ranks(*std::move(listener), stop, options); });
  ::_exit(served.ok() ? 0 : fail(served.error()));
}

int run_keeper() {
  constexpr int look_every_ms = 250;
  close_inherited_descriptors();
  const Descriptor stop = descriptor_for_stop_signals();
  if (const pid_t child = ::fork(); child != 0) return child > 0 ? 0 : could_not_do_it;
  ::setsid();
  keep_out_of_the_way();
  raise_descriptor_limit();
  const auto server = without_exceptions([]() -> Result<std::unique_ptr<models::Server>> {
    PERDURE_ASSIGN(models::Site site, models::read_launch_order());
    return models::Server::start(std::move(site));
  });
  models::report_launch(status_of(server));
  if (!server.ok()) return could_not_do_it;
  leave_the_job();
  pollfd signalled{stop.get(), POLLIN, 0};
  while (::poll(&signalled, 1, look_every_ms) <= 0 && !(*server)->should_end()) {
  }
  (*server)->finish();
  ::_exit(0);
}

}  // namespace perdure
