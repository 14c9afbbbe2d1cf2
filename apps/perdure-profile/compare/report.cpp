#include "compare/report.hpp"

#include <algorithm>
#include <cmath>

namespace perdure::cli::comparing {

double Report::difference() const { return std::abs(found.shift.others - found.shift.baseline); }

bool Report::is_baseline(std::size_t run) const {
  return std::ranges::count(found.sides.baseline, run) > 0;
}

}  // namespace perdure::cli::comparing
