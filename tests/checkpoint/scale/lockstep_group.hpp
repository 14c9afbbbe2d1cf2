#pragma once

#include <functional>

#include "checkpoint/client/group.hpp"
#include "work.hpp"

namespace perdure {

/// One of the ranks that run_in_lockstep runs.
class LockstepGroup : public Group {
 public:
  /// A barrier that counts as no work. Rank 0 is the first to go on.
  virtual Status pause() = 0;
};

/// Runs a fiber for each rank, in turn from one collective call to the next, which costs time in
/// proportion to the ranks. `work_of` has each one's node. Returns the first failure; ranks that
/// make different calls all get one.
Status run_in_lockstep(std::span<Work* const> work_of,
                       const std::function<Status(LockstepGroup&)>& body);

}  // namespace perdure
