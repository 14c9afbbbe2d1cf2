#pragma once

#include "cluster/fabric/planner.hpp"

namespace perdure::fabric {

/// The orders that make a client's systems of one stack into those that `wanted` would create, and
/// none if they are so already. Blocks that still suit are kept.
Answer<std::vector<Order>> converge(const State& state, const std::string& client,
                                    const std::string& stack, const std::vector<Order>& wanted);

}  // namespace perdure::fabric
