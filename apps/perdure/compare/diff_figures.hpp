#pragma once

// The pictures on a comparison's page. diff_page.cpp has their styles.

#include "compare/comparison.hpp"
#include "output/markup.hpp"

namespace perdure::cli {

enum class Measure : std::uint8_t { absolute, relative };

/// The leading regions' largest differences over versions, on a log scale against `tolerance`, and
/// each version's verdict. Requires two versions.
Markup difference_chart(const analysis::SeriesFindings& series, Measure measure, double tolerance);

/// Where in a region values differ. Empty if it has no map.
Markup difference_map(const analysis::RegionFindings& region);

}  // namespace perdure::cli
