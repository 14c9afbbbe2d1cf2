#pragma once

// Compares fields whose rows are particles, in whatever order each side has them.

#include "analysis/compare/regions.hpp"

namespace perdure::analysis {

inline constexpr std::uint64_t usual_bucket_bytes = 24 * mib;

/// Collective. The first region has the ids. Each has one field a side, with data, and no mismatch
/// but in its length. `not_found` if the data turns out to be gone.
Result<std::vector<RegionFindings>> compare_particles(
    std::span<const RegionSides> regions, const RegionOptions& options, const Team& team,
    std::uint64_t bucket_bytes = usual_bucket_bytes);

}  // namespace perdure::analysis
