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

// These use the native API.
Status run_two_phase(const Plan& plan, Section& section);
Status run_heat(const Plan& plan, Section& section);
Status run_placement(const Plan& plan, Section& section);
Status run_sweep(const Plan& plan, Section& section);
Status run_shift(const Plan& plan, Section& section);
Status run_incremental(const Plan& plan, Section& section);
Status run_compression(const Plan& plan, Section& section);
Status run_history(const Plan& plan, Section& section);
Status run_redundancy(const Plan& plan, Section& section);

Status run_pool(const Plan& plan, Section& section);
Status run_far(const Plan& plan, Section& section);
Status run_diff(const Plan& plan, Section& section);
Status run_suspend(const Plan& plan, Section& section);
Status run_preempt(const Plan& plan, Section& section);

}  // namespace perdure::bench
