#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace perdure::cli {

/// The files in /dev/shm that ranks make. Some MPIs, such as MPICH, leave theirs there when the
/// ranks are killed, and can't be told to use another folder. Construct it before the launch.
class RankMemory {
 public:
  RankMemory();
  /// Deletes the files that were noted.
  ~RankMemory();
  RankMemory(const RankMemory&) = delete;
  RankMemory& operator=(const RankMemory&) = delete;

  /// Notes the files that these processes have mapped, and that weren't there before the launch.
  void note(const std::vector<pid_t>& ranks);

 private:
  std::set<std::string> there_before_;
  std::set<std::string> made_;
};

}  // namespace perdure::cli
