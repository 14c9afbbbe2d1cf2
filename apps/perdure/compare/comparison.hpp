#pragma once

// A finished comparison, and the choices of what to show that all its reports share.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/findings.hpp"
#include "storage/fingerprint/grid.hpp"

namespace perdure::cli {

struct Comparison {
  std::string a;  ///< As the user named it.
  std::string b;
  Tolerance tolerance;
  bool quick = false;
  std::uint64_t bytes_read = 0;
  analysis::Findings findings;
};

/// False if both sides are files of arrays.
bool has_versions(const analysis::SeriesFindings& series);

/// Null if none differs.
const analysis::VersionFindings* first_differing(const analysis::SeriesFindings& series);

/// The lowest of any series.
std::optional<std::uint64_t> first_version_of(const analysis::Findings& findings);

/// Those of the first version that differs, or else each merged over all versions. By name.
std::vector<analysis::RegionFindings> reported_regions(const analysis::SeriesFindings& series);

/// Worst first: by verdict, and then by the largest difference.
void sort_worst_first(std::vector<analysis::RegionFindings>& regions);

/// The names of up to `most` regions that show best how the difference grows: floats before the
/// rest, and then those that part first and furthest. None is identical throughout.
std::vector<std::string> leading_regions(const analysis::SeriesFindings& series, std::size_t most);

/// Whether its values are known to be equal, and not only to agree.
bool is_identical(const analysis::RegionFindings& region);

}  // namespace perdure::cli
