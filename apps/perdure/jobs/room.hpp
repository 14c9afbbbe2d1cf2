#pragma once

#include "jobs/job_processes.hpp"

namespace perdure::cli {

/// Lets an urgent job grow only into the memory that a batch job on this host gives back, by
/// stopping its processes whenever it has caught up. Destroying it lets them run freely.
class Room {
 public:
  /// `budget` is for both together. By default it is what the batch job has, and what is free.
  Room(pid_t batch_supervisor, const JobProcesses& urgent, std::optional<std::uint64_t> budget);
  ~Room() { set_stopped(false); }
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;

  /// Call it every millisecond. `staged_bytes` are the batch job's too, though no process has them.
  void regulate(std::uint64_t staged_bytes);
  /// Until the next call of that.
  void hold() { set_stopped(true); }

 private:
  void set_stopped(bool stopped);
  void signal_urgent(int signal) const;

  pid_t batch_supervisor_;
  const JobProcesses& urgent_;
  std::vector<pid_t> batch_processes_;
  std::vector<pid_t> urgent_processes_;
  std::uint64_t limit_ = 0;
  Instant next_census_;
  bool is_stopped_ = false;
};

}  // namespace perdure::cli
