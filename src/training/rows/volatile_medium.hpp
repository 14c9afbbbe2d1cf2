#pragma once

#include "training/rows/medium.hpp"

namespace perdure::tables {

/// Keeps rows in RAM alone, with no protection.
Result<std::unique_ptr<Medium>> make_volatile_medium(Layout layout);

}  // namespace perdure::tables
