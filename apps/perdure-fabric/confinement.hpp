#pragma once

#include <sched.h>

#include <map>

#include "base/clock.hpp"
#include "cluster/http/document.hpp"

namespace perdure::cli {

/// What a system gives a job on this host.
struct Grant {
  std::vector<int> cores;
  std::map<std::string, std::string> variables;
};

/// From the answer to Perdure.Attend. Fails if the system's cores are another host's.
Result<Grant> grant_in(const http::Document& answer);

/// Keeps a process and all below it to some cores, and measures what they use.
class Confinement {
 public:
  /// `cgroup` is a delegated one, below which it makes its own; or "".
  Confinement(pid_t root, std::string cgroup);
  ~Confinement();

  /// Call it often: a thread can change its own affinity. None leaves them as they are.
  Status keep_to(const std::vector<int>& cores);
  /// Each from 0 to 1, since the last call.
  std::map<std::string, double> measure();

 private:
  std::vector<pid_t> processes() const;
  Status configure_cgroup(const std::vector<int>& cores);

  const pid_t root_;
  const std::string parent_cgroup_;
  std::string cgroup_;
  cpu_set_t cores_{};
  std::map<pid_t, std::uint64_t> ticks_;
  Instant measured_;
};

}  // namespace perdure::cli
