#include "checkpoint/client/interval.hpp"

#include <algorithm>
#include <cmath>

namespace perdure {

Duration checkpoint_interval(const Settings& settings, const CheckpointCost& cost) {
  if (settings.interval) return *settings.interval;
  const double blocked = to_seconds(cost.blocked);
  const double mtbf = to_seconds(settings.mtbf);
  const double optimum = blocked < mtbf / 2 ? std::sqrt(2 * blocked * mtbf) - blocked : mtbf;
  return std::max({std::chrono::duration_cast<Duration>(std::chrono::duration<double>(optimum)),
                   Duration(std::chrono::minutes(5)), cost.flush});
}

}  // namespace perdure
