#pragma once

#include <memory>

#include "checkpoint/client/group.hpp"

namespace perdure::cli {

/// This process as one of the ranks that MPI's launcher started. MPI is in a plug-in, since
/// `perdure` must run without it.
class MpiRanks {
 public:
  /// Collective, and possible once in a process.
  static Result<std::unique_ptr<MpiRanks>> join();
  /// Collective.
  ~MpiRanks();
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;

  Group& group() const { return *group_; }
  /// Ends all ranks at once, for a failure that the others can't be told of.
  void abort(int status) const { abort_(status); }

 private:
  MpiRanks() = default;

  std::unique_ptr<Group> group_;
  void (*leave_)() = nullptr;
  void (*abort_)(int) = nullptr;
};

}  // namespace perdure::cli
