#include "checkpoint/engine/daemon_launch.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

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

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any
  return value == nullptr ? "" : value;
}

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
  std::vector<fs::path> folders{variable("VELOC_BIN")};
  std::error_code ignored;
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&variable), &library) != 0) {
    const fs::path folder = fs::canonical(library.dli_fname, ignored).parent_path();
    if (!ignored) {
      // The first is for the Python module, which has the programs below it.
      folders.insert(folders.end(),
                     {folder / "bin", folder / PERDURE_LIB_TO_BIN, folder / "../bin"});
    }
  }
  folders.push_back(fs::read_symlink("/proc/self/exe", ignored).parent_path());
  const std::string path = variable("PATH") + ':';
  for (std::size_t start = 0; start < path.size(); start = path.find(':', start) + 1) {
    folders.emplace_back(path.substr(start, path.find(':', start) - start));
  }
  return folders;
}

/// Each rank sends its own credentials, so the daemon has no use for those of the first.
std::vector<char*> environment_without_credentials() {
  std::vector<char*> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("AWS_") && !is_pool_credential(text)) entries.push_back(*entry);
  }
  entries.push_back(nullptr);
  return entries;
}

/// posix_spawn, because fork can corrupt memory that is registered for RDMA. The child inherits
/// no descriptor, since mpirun waits until all copies of a rank's pipes are closed.
Result<pid_t> spawn(std::string program, std::string socket) {
  const std::vector<char*> environment = environment_without_credentials();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);  // Else perdured does.
#endif
  std::string for_library = "--for-library";
  const std::array<char*, 4> arguments{program.data(), for_library.data(), socket.data(), nullptr};
  pid_t child = 0;
  const int code =
      posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return system_failure("start", program, code);
  return child;
}

/// The program binds its socket, detaches and exits, so its exit says that the daemon is ready.
Status launch(const Settings& settings, const std::string& socket) {
  PERDURE_ASSIGN(const std::string program, find_daemon_program(settings));
  PERDURE_ASSIGN(const pid_t child, spawn(program, socket));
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
