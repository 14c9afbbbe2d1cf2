#pragma once

#include <vector>

#include "memory/advisor/features.hpp"

namespace perdure::advisor {

/// Least squares. The last of the weights is the intercept.
Row fit_linear(const std::vector<Row>& rows, const Row& targets);
double apply_linear(const Row& weights, const Row& row);

/// Least squares with no intercept and no negative weight. One that the rows don't decide stays 1.
Row fit_costs(const std::vector<Row>& rows, const Row& targets);

/// The part of the variance of `measured` that `predicted` explains; 0 if there is none.
double r_squared(const Row& measured, const Row& predicted);

/// The least of `values` that at least `part` of them don't exceed. There must be some.
double quantile(Row values, double part);

}  // namespace perdure::advisor
