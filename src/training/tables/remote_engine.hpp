#pragma once

#include "storage/remote/client.hpp"
#include "training/tables/engine.hpp"

namespace perdure::tables {

/// Has the engine in a pool do the work. `wanted` is for a new group, and is empty if it must
/// exist. Once a call has gone unanswered, or the lease has lapsed, all others fail.
Result<std::unique_ptr<Engine>> open_remote_engine(std::shared_ptr<remote::Client> client,
                                                   const Layout& wanted);

}  // namespace perdure::tables
