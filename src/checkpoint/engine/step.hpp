#pragma once

#include <memory>
#include <span>
#include <vector>

#include "checkpoint/engine/flush_task.hpp"
#include "storage/store/flush.hpp"

namespace perdure {

struct StepInput {
  const FlushTask* task = nullptr;
  std::shared_ptr<SlotFile> slot;  ///< Required if the task's source is staging.
};

/// Does the next step of tasks that are of one write and go to one tier, in the order of their
/// ranks, and logs it. Returns each one's outcome, in words fit for its user. Doesn't throw.
std::vector<Status> do_step(const Store& store, std::span<const StepInput> inputs,
                            const BetweenChunks& between);

}  // namespace perdure
