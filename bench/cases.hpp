#pragma once

#include <span>
#include <string_view>

#include "base/result.hpp"
#include "plan.hpp"
#include "report.hpp"

namespace perdure::bench {

struct Case {
  std::string_view name;
  std::string_view summary;
  /// Fills in the section's title, rows and notes.
  Status (*run)(const Plan& plan, Section& section);
};

/// In the order in which they run.
std::span<const Case> all_cases();

// These two use the native API, so they have no peer.
Status run_two_phase(const Plan& plan, Section& section);
Status run_heat(const Plan& plan, Section& section);

}  // namespace perdure::bench
