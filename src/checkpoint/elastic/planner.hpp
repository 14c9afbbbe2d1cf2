#pragma once

#include <vector>

#include "checkpoint/elastic/census.hpp"

namespace perdure {

/// Decides where each rank's wishes are met from. It does no I/O, and takes time in proportion to
/// its input and output, times a logarithm. Fails with a `mismatch` that names the region.
Result<std::vector<RankPlan>> plan_restore(const Census& census,
                                           const std::vector<std::vector<Wish>>& wishes_by_rank);

}  // namespace perdure
