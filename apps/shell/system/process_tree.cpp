#include "system/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>

#include "base/clock.hpp"
#include "base/file_system.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure::cli {
namespace {

constexpr Duration grace = std::chrono::seconds(2);
constexpr Duration between_looks = std::chrono::milliseconds(10);

std::optional<pid_t> parent_process(pid_t process) {
  const auto stat = read_small_file(fmt::format("/proc/{}/stat", process));
  if (!stat.ok()) return std::nullopt;
  // "pid (name) state parent ...", where the name may hold blanks and brackets.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  return fields.size() > 2 ? whole_number<pid_t>(fields[2]) : std::nullopt;
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t ancestor, const std::vector<pid_t>& apart_from) {
  std::multimap<pid_t, pid_t> children;
  for (const DirectoryEntry& entry : real_file_system().list("/proc").value_or({})) {
    const auto process = whole_number<pid_t>(entry.name);
    if (!process || std::ranges::count(apart_from, *process) > 0) continue;
    if (const auto parent = parent_process(*process)) children.emplace(*parent, *process);
  }
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (auto child = children.extract(found[next])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

std::string process_name(pid_t process) {
  return std::string(trimmed(read_small_file(fmt::format("/proc/{}/comm", process)).value_or("")));
}

bool runs_program(pid_t process, const std::string& program) {
  std::error_code error;
  return std::filesystem::equivalent(fmt::format("/proc/{}/exe", process), program, error);
}

DescendantGuard::DescendantGuard() : inherited_(descendants_of(::getpid())) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

DescendantGuard::~DescendantGuard() {
  end_all();
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void DescendantGuard::end_all() const {
  for (const int signal : {SIGTERM, SIGKILL}) {
    std::vector<pid_t> left = started_here();
    for (const pid_t process : left) ::kill(process, signal);
    const Instant deadline = real_clock().now() + grace;
    while (!left.empty() && real_clock().now() < deadline) {
      real_clock().sleep(between_looks);
      for (const pid_t process : left) ::waitpid(process, nullptr, WNOHANG);
      left = started_here();
    }
  }
}

std::vector<pid_t> DescendantGuard::started_here() const {
  return descendants_of(::getpid(), inherited_);
}

}  // namespace perdure::cli
