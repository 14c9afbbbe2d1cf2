#pragma once

#include "checkpoint/elastic/messages.hpp"

namespace perdure {

/// What the wish's buffer must be to take one stored region as it is, ghosts apart. `stored` is
/// null if there is none. Fails with a `mismatch` that names the region.
Result<SharedInfo> fit_as_stored(const Wish& wish, const SharedInfo& stored);

/// "region "grid" is stored as ..., but protected as ..."
[[nodiscard]] Error misfit(const RegionInfo& stored, const RegionInfo& wanted);

}  // namespace perdure
