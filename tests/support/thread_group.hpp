#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "checkpoint/client/group.hpp"

namespace perdure {

/// Runs `body` on `ranks` threads that form one group on one host, and waits for them. Reductions
/// don't block until asked to. A rank that waits for one that has left gets an error.
void run_ranks(std::uint32_t ranks, const std::function<void(std::unique_ptr<Group>)>& body);

}  // namespace perdure
