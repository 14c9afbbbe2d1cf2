#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perdure {

struct ChildPlan {
  std::vector<std::string> command;
  std::vector<std::string> environment;  ///< All of it, as "NAME=value".
  /// With the next two, a descriptor of this process. Without one, the child gets /dev/null.
  std::optional<int> input;
  std::optional<int> output;
  std::optional<int> errors;
  std::string folder;  ///< Where it starts, if not where this process is.
  bool searches_path = false;
  bool leads_group = false;
  /// Also those that the application didn't mark close-on-exec. It takes glibc 2.34.
  bool closes_other_descriptors = false;
};

/// Starts a program, which the caller must reap. It doesn't fork, which can corrupt memory that is
/// registered for RDMA.
Result<pid_t> spawn_child(ChildPlan plan);

/// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> exec_array(std::vector<std::string>& words);

}  // namespace perdure
