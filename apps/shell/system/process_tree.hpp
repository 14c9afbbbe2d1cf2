#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace perdure::cli {

/// The children of a process, their children, and so on, as /proc shows them now.
/// Leaves out the processes in `apart_from`, and all below them.
std::vector<pid_t> descendants_of(pid_t ancestor, const std::vector<pid_t>& apart_from = {});

/// The first 15 characters of its program's name; "" if it has ended.
std::string process_name(pid_t process);

/// Whether a process is executing that file.
bool runs_program(pid_t process, const std::string& program);

/// While it lives, descendants that detach themselves, as daemons do, stay below this process.
/// Its destructor ends every descendant, apart from those that there were before it.
class DescendantGuard {
 public:
  DescendantGuard();
  ~DescendantGuard();
  DescendantGuard(const DescendantGuard&) = delete;
  DescendantGuard& operator=(const DescendantGuard&) = delete;

  /// Asks them to end, kills those that don't, and reaps them.
  void end_all() const;

 private:
  std::vector<pid_t> started_here() const;

  std::vector<pid_t> inherited_;  ///< From a shell that ran this program with exec.
};

}  // namespace perdure::cli
