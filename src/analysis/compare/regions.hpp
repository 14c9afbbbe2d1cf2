#pragma once

// Compares the fields of two versions by their indices.

#include <functional>

#include "analysis/compare/field_pair.hpp"
#include "analysis/compare/team.hpp"

namespace perdure::analysis {

/// The fields of one name: one a side, or one for each rank.
struct RegionSides {
  std::vector<const Field*> a;
  std::vector<const Field*> b;
};

struct RegionOptions {
  Rules rules;
  std::size_t threads = 1;
  bool with_maps = false;
  /// Gets the fraction done.
  std::function<void(double)> on_progress;
};

/// Its name, type, shape and size.
RegionFindings describe_region(const RegionSides& sides);

/// Collective. In the order given.
Result<std::vector<RegionFindings>> compare_regions(std::span<const RegionSides> regions,
                                                    const RegionOptions& options, const Team& team);

/// Adds what the sums say, once a pooled pass is over. `other_total` is of all the other's sums.
void close_pool(const PrintJudge& judge, const Sums& other_total, Evidence& evidence);

}  // namespace perdure::analysis
