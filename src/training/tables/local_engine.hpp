#pragma once

#include "training/tables/engine.hpp"

namespace perdure::tables {

/// Works in this process. Without a thread, `prepare` and `commit` do the background's work.
std::unique_ptr<Engine> make_local_engine(std::unique_ptr<Medium> medium, bool threaded = true);

}  // namespace perdure::tables
