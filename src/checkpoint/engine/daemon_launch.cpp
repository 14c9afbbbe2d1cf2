#include "checkpoint/engine/daemon_launch.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/environment.hpp"
#include "base/plugin.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "checkpoint/engine/local_socket.hpp"
#include "checkpoint/engine/protocol.hpp"
#include "checkpoint/engine/recorded_span.hpp"
#include "kernels/hash.hpp"
#include "storage/tiers/pool_tier.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

/// A daemon that was idle may exit just as a rank reaches it.
constexpr int most_launches = 5;

/// umask(2) can only be read by changing it, which would affect the application's other threads.
std::string umask_line() {
  std::ifstream status("/proc/self/status");
  std::string line;
  while (std::getline(status, line) && !line.starts_with("Umask:")) {
  }
  return line;
}

/// A daemon inherits whatever decides how files are written, so ranks that differ there don't
/// share one.
std::string socket_name(const std::string& job) {
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);
  std::error_code ignored;
  std::string key =
      fmt::format("{} {} {} {} {}", job, ::getegid(), umask_line(), file_size.rlim_cur,
                  fs::read_symlink("/proc/self/ns/mnt", ignored).string());
  // It also inherits the recording that its flushes show in.
  if (const std::uint64_t recording = recording_of_process()) key += fmt::format(" {}", recording);
  return fmt::format("perdured-{}-{:016x}", ::geteuid(), hash_bytes(bytes_of(key)).low);
}

std::vector<fs::path> folders_to_search() {
  const fs::path own = own_folder();
  std::error_code ignored;
  // The second is for the Python module, which has the programs below it.
  std::vector<fs::path> folders{environment_value("VELOC_BIN"), own / "bin",
                                own / PERDURE_LIB_TO_BIN, own / "../bin",
                                fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  const std::string path = environment_value("PATH");
  for (const std::string_view folder : split(path, ':')) folders.emplace_back(folder);
  return folders;
}

Result<pid_t> spawn_daemon(const std::string& program, const std::string& socket) {
  ChildPlan plan{{program, "--for-library", socket}, environment_with({})};
  // Each rank sends its own credentials, so the daemon has no use for those of the first.
  std::erase_if(plan.environment, [](std::string_view entry) {
    return entry.starts_with("AWS_") || is_pool_credential(entry);
  });
  // mpirun waits until all copies of a rank's pipes are closed. Failing this, perdured closes them.
  plan.closes_other_descriptors = true;
  return spawn_child(std::move(plan));
}

/// The program binds its socket, detaches and exits, so its exit says that the daemon is ready.
Status launch(const Settings& settings, const std::string& socket) {
  PERDURE_ASSIGN(const std::string program, find_daemon_program(settings));
  PERDURE_ASSIGN(const pid_t child, spawn_daemon(program, socket));
  const Instant start = std::chrono::steady_clock::now();
  int status = 0;
  // An application that ignores SIGCHLD, or reaps all children, takes the status; connect tells.
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() - start > settings.daemon_timeout) {
      ::kill(child, SIGKILL);
      ::waitpid(child, &status, 0);
      return make_error(ErrorKind::timeout, "{} didn't start in time", program);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  if (status == 0) return {};
  return make_error(ErrorKind::io, "{} ended with {} {}", program,
                    WIFEXITED(status) ? "status" : "signal",
                    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

Result<Descriptor> greet(const std::string& name, Duration patience) {
  PERDURE_ASSIGN(Descriptor socket, connect_to(name));
  (void)send_packet(socket, protocol::greeting());  // One that has closed may have answered first.
  PERDURE_ASSIGN(const Bytes reply, receive_packet(socket, patience));
  const std::optional<std::uint32_t> speaks = protocol::parse_greeting(reply);
  if (speaks == protocol::version) return socket;
  return make_error(ErrorKind::unsupported, "it speaks {}, and this library protocol version {}",
                    speaks ? fmt::format("protocol version {}", *speaks) : "another protocol",
                    protocol::version);
}

}  // namespace

std::string job_socket_name() { return socket_name(scheduler_job_id()); }

Result<std::string> find_daemon_program(const Settings& settings) {
  if (!settings.daemon.empty()) {
    if (::access(settings.daemon.c_str(), X_OK) == 0) return settings.daemon;
    return system_failure("start", settings.daemon, errno);
  }
  for (const fs::path& folder : folders_to_search()) {
    const fs::path program = (folder / "perdured").lexically_normal();
    if (folder.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program.string();
  }
  return Error{ErrorKind::not_found,
               "it is neither beside the library nor on PATH; name it with the `daemon` setting"};
}

Result<Descriptor> reach_daemon(const Settings& settings, const StoreAddress& store) {
  std::string name = job_socket_name();
  Result<Descriptor> socket = greet(name, settings.daemon_timeout);
  if (socket.is(ErrorKind::not_found) && scheduler_job_id().empty()) {
    name = socket_name(fmt::format("store {} {}", store.id, store.persistent));
    socket = greet(name, settings.daemon_timeout);
  }
  for (int launches = 0; socket.is(ErrorKind::not_found) && launches < most_launches; ++launches) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10 * launches));
    PERDURE_TRY(launch(settings, name));
    socket = greet(name, settings.daemon_timeout);
  }
  return socket;
}

}  // namespace perdure
