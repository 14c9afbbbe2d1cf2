#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/jobs/supervisor.hpp"

namespace perdure::cli {

/// Takes this process's signals from a queue, in place of dying of them. Call it before any thread
/// is started.
void queue_signals();
std::optional<jobs::Signal> take_signal();

/// The path of a command's program, or an error that says why it can't be run.
Result<std::string> find_command(const std::string& program);

/// Those below `ancestor`, apart from Perdure's daemons, which are meant to outlive a job.
std::vector<pid_t> job_processes_below(pid_t ancestor, const std::vector<pid_t>& apart_from = {});
std::uint64_t resident_bytes_of(const std::vector<pid_t>& processes);

struct Spawn {
  enum class Group : std::uint8_t { shared, own, own_session };

  std::vector<std::string> command;
  std::vector<std::string> variables;  ///< "NAME=value", besides this process's own.
  Group group = Group::shared;
  int signal_at_my_death = 0;
  /// If set, where its output and errors go, and it gets no input.
  int output = -1;
  int errors = -1;
};

/// All that this process starts from now on, also what detaches itself.
class JobProcesses {
 public:
  JobProcesses();

  Result<pid_t> start(Spawn spawn);
  /// The children that have ended since the last call, with their status or 128 + their signal.
  std::map<pid_t, int> reap();
  std::vector<pid_t> all() const;
  /// As Workload::kill. Reap before each call.
  bool kill(bool launchers_too);

 private:
  std::vector<pid_t> inherited_;  ///< From a shell that ran this program with exec.
  std::set<pid_t> told_;
};

/// Ends the processes on this host that an earlier supervisor of that job has left: with SIGTERM,
/// and with SIGKILL at `kill_at`. Returns how many there were.
std::size_t end_orphans(const jobs::JobFolder& folder, Instant kill_at);

}  // namespace perdure::cli
