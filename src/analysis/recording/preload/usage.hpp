#pragma once

#include "process.hpp"

namespace perdure::recording {

/// Records what the process has used so far, unless another thread is doing so. The library has no
/// thread and no timer, which programs would notice, so this is done from their own calls.
void take_sample(Process& process);

inline void sample_if_due(Process& process, std::uint64_t ticks) {
  if (ticks >= process.next_sample_ticks.load(std::memory_order_relaxed)) [[unlikely]] {
    take_sample(process);
  }
}

}  // namespace perdure::recording
