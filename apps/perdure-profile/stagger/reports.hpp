#pragma once

#include "analysis/stagger/search.hpp"
#include "stagger/plan.hpp"
#include "stagger/runner.hpp"

namespace perdure::cli {

void print_choice(const BatchPlan& plan, const stagger::Choice& choice, bool as_json);
void print_outcomes(const BatchPlan& plan, const std::vector<JobOutcome>& outcomes, bool as_json);

}  // namespace perdure::cli
