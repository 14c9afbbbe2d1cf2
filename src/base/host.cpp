#include "base/host.hpp"

#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <limits>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_value(name); !value.empty()) return value;
  }
  return "";
}

std::string_view last_component(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path == "/" ? path : path.substr(path.rfind('/') + 1);
}

/// Finds the path in "/a/b", "--out=/a/b" and "-o/a/b".
std::string without_absolute_path(std::string_view argument) {
  const std::size_t slash = argument.find('/');
  if (slash == std::string_view::npos) return std::string(argument);
  const std::string_view before = argument.substr(0, slash);
  const bool absolute =
      before.empty() || before.ends_with('=') || (before.size() == 2 && before.starts_with('-'));
  if (!absolute) return std::string(argument);
  return fmt::format("{}{}", before, last_component(argument.substr(slash)));
}

/// As "--api-token", "AWS_SECRET_ACCESS_KEY" and "module.encrypt.phrase" do.
bool names_a_secret(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto has = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
  return has("secret") || has("passw") || has("passphrase") || has("module.") ||
         has("perdure_module_") || lower.ends_with("token") || lower.ends_with("key");
}

/// Cuts "--set=NAME=VALUE" too.
std::string without_secret(std::string_view argument) {
  for (std::size_t at = 0; (at = argument.find('=', at + 1)) != std::string_view::npos;) {
    if (names_a_secret(argument.substr(0, at)))
      return fmt::format("{}=***", argument.substr(0, at));
  }
  return without_absolute_path(argument);
}

/// FNV-1a. Unlike std::hash it is the same in every build, as names in a store need.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return hash;
}

std::uint64_t machine_id() {
  static const std::uint64_t boot =
      stable_hash(read_small_file("/proc/sys/kernel/random/boot_id").value_or(host_name()));
  // Not cached, since a forked child may be in another namespace.
  struct stat pid_namespace {};
  if (::stat("/proc/self/ns/pid", &pid_namespace) != 0) return boot;
  return stable_hash(fmt::format("{} {}", boot, pid_namespace.st_ino));
}

bool exists(pid_t pid) { return ::kill(pid, 0) == 0 || errno != ESRCH; }

bool has_ended(pid_t pid) {
  const Result<std::string> line = read_small_file(fmt::format("/proc/{}/stat", pid));
  if (!line.ok()) return !exists(pid);  // /proc may hide the processes of other users.

  // The fields follow the program's name, which may itself hold spaces and parentheses.
  const auto fields = split(std::string_view(*line).substr(line->rfind(')') + 1), ' ');
  constexpr std::size_t state = 1;
  constexpr std::size_t thread_count = 18;
  if (fields.size() <= thread_count) return !exists(pid);
  // The main thread shows as a zombie while other threads may still be writing.
  return (fields[state] == "Z" || fields[state] == "X") &&
         whole_number<int>(fields[thread_count]).value_or(0) <= 1;
}

}  // namespace

std::string host_name() {
  utsname names{};
  return ::uname(&names) == 0 && names.nodename[0] != '\0' ? names.nodename : "localhost";
}

std::string describe_arguments(std::string_view arguments) {
  if (arguments.ends_with('\0')) arguments.remove_suffix(1);
  const auto words = split(arguments, '\0');
  std::string line(last_component(words.front()));
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string_view option = words[index - 1];
    const bool is_secret = option.starts_with('-') && option.find('=') == std::string_view::npos &&
                           names_a_secret(option);
    line += ' ' + (is_secret ? "***" : without_secret(words[index]));
  }
  return line;
}

std::string command_line() {
  return describe_arguments(read_small_file("/proc/self/cmdline").value_or(""));
}

std::string scheduler_job_id() {
  std::string id = first_variable(
      {"PERDURE_JOB_ID", "SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"});
  // Grid Engine's name is one that other programs use too.
  if (id.empty() && !first_variable({"SGE_ROOT"}).empty()) id = first_variable({"JOB_ID"});
  return id;
}

std::string job_array_index() {
  std::string index =
      first_variable({"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID", "FLUX_JOB_CC"});
  if (!index.empty()) return index;
  // LSF and Grid Engine set theirs outside arrays too.
  index = first_variable({"LSB_JOBINDEX", "SGE_TASK_ID"});
  return index == "0" || index == "undefined" ? "" : index;
}

std::uint64_t random_id() {
  std::uint64_t id = 0;
  if (::getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id) return id;
  // A sandbox may forbid the call. Ids have to be unique, not secret.
  static std::atomic<std::uint64_t> calls{0};
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return stable_hash(fmt::format("{} {} {} {}", machine_id(), ::getpid(), now, ++calls));
}

ProcessId this_process() { return {machine_id(), static_cast<std::uint32_t>(::getpid())}; }

std::uint64_t resident_bytes(std::uint32_t pid) {
  const std::string line = read_small_file(fmt::format("/proc/{}/statm", pid)).value_or("");
  const auto fields = split(line, ' ');
  const auto pages = fields.size() > 1 ? whole_number<std::uint64_t>(fields[1]) : std::nullopt;
  return pages.value_or(0) * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

std::optional<std::uint64_t> start_ticks(std::uint32_t pid) {
  const std::string line = read_small_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  constexpr std::size_t start_time = 20;
  return fields.size() > start_time ? whole_number<std::uint64_t>(fields[start_time])
                                    : std::nullopt;
}

std::optional<bool> is_running(ProcessId process) {
  if (process.machine != machine_id()) return std::nullopt;
  // To kill(), zero and negative numbers are groups of processes.
  if (process.pid == 0 || process.pid > std::numeric_limits<pid_t>::max()) return false;
  const auto pid = static_cast<pid_t>(process.pid);
  return exists(pid) && !has_ended(pid);
}

}  // namespace perdure
