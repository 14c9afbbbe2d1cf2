#pragma once

// The page's drawings.

#include <span>

#include "compare/report.hpp"
#include "output/markup.hpp"

namespace perdure::cli::comparing {

/// A dot for each run, on a scale from 0 to `most`.
Markup spread_figure(const Report& report, std::span<const double> by_run, double most);

/// The two typical runs, process by process.
Result<Markup> timeline_figure(const Report& report);

/// How far one run is behind the other, as they go.
Markup lag_figure(const Report& report);

/// The same for each version, above the verdicts on the results.
Markup series_figure(const Report& report, const SeriesTimes& series);

}  // namespace perdure::cli::comparing
