#pragma once

#include "checkpoint/stopping/mailbox.hpp"

namespace perdure::jobs {

struct Signal {
  int number = 0;
  bool is_from_terminal = false;  ///< So this process's whole group has had it.
};

/// A job's processes and stores, as its supervisor deals with them. No call blocks.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Again only when all is gone. `mailbox` is a path that doesn't exist yet.
  virtual Status launch(const std::string& mailbox) = 0;
  /// Once the command has ended: its status, or 128 + the fatal signal. Call it often.
  virtual std::optional<int> exit_status() = 0;
  /// After a crash: whether that may yet turn out to be the hardware's fault, for which a request
  /// to preempt would come.
  virtual bool is_crash_in_doubt() { return false; }
  /// Those of this launch.
  virtual std::vector<Report> reports() = 0;
  /// Of its processes on this host.
  virtual std::uint64_t memory() = 0;

  virtual Status give(const Order& order) = 0;
  virtual void signal(Signal signal) = 0;
  /// Kills all but Perdure's daemons. Without `launchers_too`, those are only told to end, so that
  /// they do the same on other nodes. Returns whether nothing was left.
  virtual bool kill(bool launchers_too) = 0;

  struct Drain {
    bool is_done = false;
    std::uint64_t staged_bytes = 0;
    std::optional<Milestone> newest;
    std::vector<std::string> failures;
  };
  /// Gets what the job has left on this host to its lowest tier. The first call starts that.
  virtual Drain drain() = 0;
};

}  // namespace perdure::jobs
