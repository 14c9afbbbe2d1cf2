#pragma once

#include <set>

#include "analysis/compare/compare.hpp"
#include "analysis/compare/regions.hpp"

namespace perdure::analysis {

/// What the versions so far have had.
struct Seen {
  std::set<std::string> patterns;  ///< Those that fit a region.
  std::set<std::string> ids;
  std::set<std::string> names;  ///< The first few regions.
  std::uint64_t bytes = 0;
};

/// Collective. Chooses and pairs the regions of two versions, and compares them. `is_file` says for
/// A and B whether it is a file of arrays.
Result<VersionFindings> compare_version(Snapshot a, Snapshot b, std::pair<bool, bool> is_file,
                                        const CompareOptions& options,
                                        const RegionOptions& for_regions, Seen& seen);

}  // namespace perdure::analysis
