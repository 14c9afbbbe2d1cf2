#include "cluster/jobs/job.hpp"

#include <pwd.h>

#include <algorithm>
#include <array>

#include "base/host.hpp"
#include "base/text.hpp"

namespace perdure::jobs {
namespace {

/// Several heartbeats, and as long as NFS may show an old file.
constexpr Duration longest_silence = std::chrono::seconds(60);

}  // namespace

Signer Signer::of(pid_t process) {
  const auto pid = static_cast<std::uint32_t>(process);
  return {host_name(), this_process().machine, pid, start_ticks(pid).value_or(0)};
}

bool Signer::is_here() const { return machine == this_process().machine; }

bool Signer::is_alive(WallTime signed_at, WallTime now) const {
  if (!is_here()) return now - signed_at < longest_silence;
  return is_running({machine, pid}) == true && start_ticks(pid).value_or(start) == start;
}

std::string_view name_of(JobState state) {
  constexpr std::array<std::string_view, 7> names{
      "running", "suspending", "preempted", "suspended", "finished", "failed", "lost"};
  const auto index = static_cast<std::size_t>(state);
  return index < names.size() ? names[index] : "unknown";
}

Duration JobStatus::unsaved(WallTime now) const {
  return std::max(now - std::max(launched, version ? version->time : launched), Duration::zero());
}

std::string JobStatus::objection(std::string_view name, uid_t user, bool preempts) const {
  if (user != owner && std::ranges::count(managers, user) == 0) {
    return fmt::format("job {} belongs to {}, who has not named {} with `perdure run --manager`",
                       name, user_name(owner), user_name(user));
  }
  const std::string resume = fmt::format("`perdure resume {}` runs it again", name);
  switch (state) {
    case JobState::running:
      return "";
    case JobState::suspending:
      return fmt::format("job {} is already being suspended; `perdure jobs` shows when it is",
                         name);
    case JobState::preempted:
      return preempts ? fmt::format("job {} is already preempted", name) : "";
    case JobState::suspended:
      return fmt::format("job {} is already suspended; {}", name, resume);
    case JobState::failed:
      return fmt::format("job {} has failed, with status {}; {}", name, exit_status.value_or(0),
                         resume);
    case JobState::lost:
      return fmt::format("job {} has lost its supervisor, process {} on {}; {}", name,
                         supervisor.pid, supervisor.host, resume);
    default:
      return fmt::format("job {} has finished", name);
  }
}

std::string user_name(uid_t user) {
  const passwd* const entry = ::getpwuid(user);
  return entry != nullptr ? entry->pw_name : fmt::format("user {}", user);
}

Result<uid_t> find_user(const std::string& name_or_number) {
  if (const passwd* const entry = ::getpwnam(name_or_number.c_str())) return entry->pw_uid;
  if (const auto number = whole_number<uid_t>(name_or_number)) return *number;
  return make_error(ErrorKind::not_found, "there is no user {}", in_quotes(name_or_number));
}

}  // namespace perdure::jobs
