#pragma once

#include <optional>
#include <vector>

#include "memory/advisor/experience.hpp"
#include "memory/advisor/forecast.hpp"
#include "memory/advisor/trees.hpp"

namespace perdure::advisor {

/// Changes with the features or the way of fitting, so that stored models are trained again.
inline constexpr int model_recipe = 1;

/// Slowdowns, of some runs, as measured and by three predictors.
struct Comparison {
  Row measured;
  Row trees;   ///< The model's.
  Row costs;   ///< By the cost terms, without the trees.
  Row linear;  ///< By least squares from the trees' features to the logarithm.
};

struct Accuracy {
  double r2 = 0;
  double r2_of_logarithm = 0;
  double median_error = 0;  ///< Relative to what was measured.
};

/// There must be at least one run.
Accuracy accuracy_of(const Row& measured, const Row& predicted);

/// Trees can't extrapolate, so they only correct the estimate from the cost terms, which can.
struct Fit {
  Row cost_weights;
  Row linear_weights;
  Trees trees;
};

struct Model {
  Experience experience;
  std::optional<Fit> fit;  ///< None with too few runs.

  Result<std::vector<Forecast>> forecast(const std::vector<Question>& questions,
                                         double confidence) const;
  /// Needs a fit. The runs must be `learnable`.
  Result<Comparison> compare(const std::vector<Run>& runs) const;
};

/// Those that had something far, at shares that their workload's profile covers.
std::vector<Run> learnable(std::vector<Run> runs);

struct Training {
  Model model;
  /// Each run as predicted by a fit without its workload, or without that run if there are few.
  Comparison held_out;
};

/// The runs must be `learnable`.
Result<Training> train(const std::vector<Run>& runs);

}  // namespace perdure::advisor
