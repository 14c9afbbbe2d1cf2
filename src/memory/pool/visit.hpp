#pragma once

#include "memory/pool/holdings.hpp"

namespace perdure::pool {

/// Answers one connection until it closes, or sends what isn't a message.
void serve_visit(Holdings& holdings, net::Channel& channel);

}  // namespace perdure::pool
