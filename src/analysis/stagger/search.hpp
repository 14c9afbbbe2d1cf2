#pragma once

#include "analysis/stagger/simulation.hpp"

namespace perdure::stagger {

/// How far off a prediction may be. A smaller gain is no reason to stagger.
inline constexpr double model_error = 0.15;
/// How far off the machine's figures and the jobs' own times may be, without a plan doing harm.
inline constexpr double input_error = 0.1;

enum class Verdict : std::uint8_t {
  stagger,
  small_gain,    ///< Within the model's error.
  fragile_gain,  ///< It would be a loss if the inputs were a little off.
};

struct Choice {
  Verdict verdict = Verdict::small_gain;
  Schedule schedule;  ///< `all_together`, unless the verdict is to stagger.
  Prediction planned;
  Prediction together;
  double best_gain = 1;  ///< Of the best schedule found, whether or not it was chosen.
};

/// Looks for the groups, order and delays that end soonest. The work is bounded by a count of
/// steps, so the same input gives the same choice. There must be at least one job.
Choice choose_schedule(const Workload& workload, const Machine& machine);

}  // namespace perdure::stagger
