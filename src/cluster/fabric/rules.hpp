#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"

namespace perdure::fabric {

/// Keeps a system's blocks of one kind between bounds, by a metric from 0 to 1.
struct Rule {
  std::string kind;
  std::uint32_t least = 1;
  std::uint32_t most = 1;
  std::string metric;
  double grow_above = 0.8;
  double shrink_below = 0.2;
  Duration hold = std::chrono::minutes(1);  ///< How long it must stay so, before each step.
};

/// Since when a metric has been on one side.
struct Streak {
  int side = 0;
  Instant since;
};

/// 1 for a block more, -1 for one fewer, or 0.
int judge_rule(const Rule& rule, std::size_t blocks, std::optional<double> reading, Streak& streak,
               Instant now);

}  // namespace perdure::fabric
