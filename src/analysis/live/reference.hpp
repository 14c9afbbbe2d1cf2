#pragma once

#include <memory>
#include <optional>

#include "storage/fingerprint/grid.hpp"
#include "storage/store/store.hpp"

namespace perdure::analysis {

/// Finds the store that `reference` names, or gives null if that isn't set. It must have `series`,
/// or without one any. Settings that have no tolerance get that of its fingerprints, or else 0, so
/// a job with a reference always takes its own. It reads little, and talks to no other rank.
Result<std::shared_ptr<const Store>> open_reference(Settings& settings,
                                                    const std::optional<Series>& series,
                                                    std::optional<std::uint32_t> owner);

}  // namespace perdure::analysis
