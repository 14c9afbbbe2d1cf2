#pragma once

#include "training/redo/redo_medium.hpp"
#include "training/tables/engine.hpp"

namespace perdure::tables {

/// `location` is a folder, "pmem:FILE", a pool's URL, or "memory:". `wanted` is for a new group,
/// and is empty if it must exist.
Result<std::unique_ptr<Engine>> open_engine(const std::string& location, const Layout& wanted,
                                            const RedoOptions& options);

}  // namespace perdure::tables
