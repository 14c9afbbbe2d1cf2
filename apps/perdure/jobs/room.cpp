#include "jobs/room.hpp"

#include <algorithm>
#include <csignal>

#include "base/host.hpp"

namespace perdure::cli {
namespace {

constexpr Duration between_censuses = std::chrono::milliseconds(20);
/// What the urgent job may take between two looks.
constexpr std::uint64_t most_slack = 256 * mib;

}  // namespace

Room::Room(pid_t batch_supervisor, const JobProcesses& urgent, std::optional<std::uint64_t> budget)
    : batch_supervisor_(batch_supervisor), urgent_(urgent) {
  const std::uint64_t all =
      budget.value_or(resident_bytes_of(job_processes_below(batch_supervisor)) +
                      memory_facts().headroom_bytes / 8 * 7);
  limit_ = all - std::min(all / 16, most_slack);
}

void Room::regulate(std::uint64_t staged_bytes) {
  if (const Instant now = real_clock().now(); now >= next_census_) {
    batch_processes_ = job_processes_below(batch_supervisor_);
    // One that was forked just before a stop isn't stopped yet.
    const std::vector<pid_t> before = std::exchange(urgent_processes_, urgent_.all());
    if (is_stopped_ && before != urgent_processes_) signal_urgent(SIGSTOP);
    next_census_ = real_clock().now() + between_censuses;
  }
  set_stopped(resident_bytes_of(batch_processes_) + staged_bytes +
                  resident_bytes_of(urgent_processes_) >
              limit_);
}

void Room::set_stopped(bool stopped) {
  if (std::exchange(is_stopped_, stopped) != stopped) signal_urgent(stopped ? SIGSTOP : SIGCONT);
}

void Room::signal_urgent(int signal) const {
  for (const pid_t process : urgent_processes_) ::kill(process, signal);
}

}  // namespace perdure::cli
