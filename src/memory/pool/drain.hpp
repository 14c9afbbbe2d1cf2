#pragma once

// A drain moves one name at a time: its objects, and its leases with all that they hold. Its
// clients wait meanwhile, and are then sent on to the other pool, where their handles mean what
// they did.

#include "memory/pool/requests.hpp"

namespace perdure::pool {

/// Checks the target, and starts the thread. Without the pool's lock.
Status begin_drain(Holdings& holdings, const std::string& target);

/// Fails where begin_drain would, as far as that can be seen from another host.
Status check_drain(const remote::PoolContact& source, const remote::PoolContact& target);

/// The target's side.
Status answer_mover(Asked& asked);

}  // namespace perdure::pool
