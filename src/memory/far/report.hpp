#pragma once

// The lines that regions append to the file that PERDURE_FAR_REPORT names.

#include "memory/far/region.hpp"

namespace perdure::far {

inline constexpr const char* report_variable = "PERDURE_FAR_REPORT";

/// If the variable is set, the region is reported once: by `report_now`, or else at exit.
void expect_report(Region& region);
void report_now(Region& region) noexcept;

}  // namespace perdure::far
