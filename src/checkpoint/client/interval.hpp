#pragma once

#include "base/clock.hpp"
#include "base/settings.hpp"

namespace perdure {

/// What checkpoints have been measured to cost; zero until one has been taken.
struct CheckpointCost {
  Duration blocked{0};
  Duration flush{0};
};

/// The time between checkpoints: the `interval` setting, or else Young and Daly's optimum for
/// that cost and `mtbf`, but at least five minutes and one flush.
Duration checkpoint_interval(const Settings& settings, const CheckpointCost& cost);

}  // namespace perdure
