#pragma once

#include <functional>
#include <string>
#include <vector>

#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

inline constexpr double default_confidence = 0.95;
inline constexpr double default_limit = 1.15;

struct Question {
  const Workload* workload = nullptr;
  Shares shares;
  Link link;
};

struct Forecast {
  double slowdown = 1;
  double bound = 1;   ///< What the slowdown stays below, with the confidence that was asked for.
  std::string doubt;  ///< Unless it is empty, why neither figure is to be relied on.

  bool is_within(double limit) const { return doubt.empty() && bound <= limit; }
};

/// Gives a forecast for each question.
using Forecaster = std::function<Result<std::vector<Forecast>>(const std::vector<Question>&)>;

}  // namespace perdure::advisor
