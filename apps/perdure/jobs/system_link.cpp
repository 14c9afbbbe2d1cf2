#include "jobs/system_link.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "cluster/jobs/attendance.hpp"
#include "system/companion.hpp"

namespace perdure::cli {
namespace {

namespace attendance = jobs::attendance;

constexpr Duration patience_with_verdict = std::chrono::seconds(90);
constexpr Duration patience_with_farewell = std::chrono::seconds(15);

}  // namespace

Result<std::unique_ptr<SystemLink>> SystemLink::open(const jobs::Recipe& recipe,
                                                     const std::string& jobs_dir,
                                                     const std::string& job) {
  PERDURE_ASSIGN(const std::string program, locate(fabric_companion));
  std::vector<std::string> command{program, "attend"};
  if (!recipe.cgroup.empty()) command.push_back("--cgroup=" + recipe.cgroup);
  command.insert(command.end(), {"--", recipe.system, jobs_dir, job});
  PERDURE_ASSIGN(ChildProcess child, ChildProcess::start(command, environment_with({})));
  std::unique_ptr<SystemLink> link(new SystemLink(std::move(child)));
  while (!link->is_ready_ && !link->attendant_.outcome())
    link->listen(std::chrono::milliseconds(20));
  if (!link->is_ready_) {
    return make_error(ErrorKind::io, "cannot run on system {}: {}", in_quotes(recipe.system),
                      link->failure_);
  }
  // The job has no use for it.
  ::unsetenv("PERDURE_FABRIC_PASSWORD");
  return link;
}

SystemLink::~SystemLink() {
  listen(Duration::zero());
  if (!attendant_.outcome()) ::kill(attendant_.pid(), attendance::end_signal);
  const Instant limit = real_clock().now() + patience_with_farewell;
  while (!attendant_.outcome() && real_clock().now() < limit) listen(std::chrono::milliseconds(2));
}

void SystemLink::follow() { listen(Duration::zero()); }

std::vector<std::string> SystemLink::prepare() {
  follow();
  doubted_until_.reset();
  return variables_;
}

bool SystemLink::is_in_doubt() {
  follow();
  if (attendant_.outcome()) return false;
  if (!doubted_until_) {
    is_cleared_ = false;
    doubted_until_ = real_clock().now() + patience_with_verdict;
    ::kill(attendant_.pid(), attendance::crash_signal);
  }
  return !is_cleared_ && real_clock().now() < *doubted_until_;
}

void SystemLink::listen(Duration patience) {
  for (const std::string& line : attendant_.read_lines(patience)) {
    if (line == attendance::forget) {
      variables_.clear();
    } else if (line.starts_with(attendance::variable)) {
      variables_.push_back(line.substr(attendance::variable.size()));
    } else if (line.starts_with(attendance::failure)) {
      failure_ = line.substr(attendance::failure.size());
    } else if (line == attendance::ready || line == attendance::own_fault) {
      (line == attendance::ready ? is_ready_ : is_cleared_) = true;
    } else {
      (void)std::fputs(("perdure: " + line + '\n').c_str(), stderr);
    }
  }
}

}  // namespace perdure::cli
