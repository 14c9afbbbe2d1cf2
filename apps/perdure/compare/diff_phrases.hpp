#pragma once

// The wording that the text and the page of a comparison share. Names are passed on as they are.

#include <string>
#include <vector>

#include "compare/comparison.hpp"

namespace perdure::cli {

/// "2.13e-4", "0.25" or "inf"
std::string format_figure(double value);

/// "atol 1e-5 and rtol 1e-8", or "" if both are 0.
std::string describe_tolerance(const Tolerance& tolerance);

/// "heat", or "heat against heat2".
std::string title_of(const analysis::SeriesFindings& series);

/// What follows the verdict: "first past atol 1e-5 at version 700".
std::string describe_outcome(const Comparison& comparison, const analysis::SeriesFindings& series);

/// A row of a table. What isn't measured is shown as a bound, or as "?".
struct RegionCells {
  std::string type;
  std::string differing;
  std::string max_abs;
  std::string max_rel;
  std::string ranks;
};

RegionCells cells_of(const analysis::RegionFindings& region);

/// "[17, 2]", "[id 17, 2]", or "" for a scalar.
std::string describe_cell(const analysis::RegionFindings& region, const analysis::Sample& sample);

struct Remark {
  std::string topic;
  std::string text;
};

/// On growth, on which versions agree, and on what couldn't be compared.
std::vector<Remark> remarks_on(const Comparison& comparison,
                               const analysis::SeriesFindings& series);
/// On series that one side lacks, and on how much was read.
std::vector<Remark> closing_remarks(const Comparison& comparison);

}  // namespace perdure::cli
