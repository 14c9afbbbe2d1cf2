#include "storage/tiers/speed_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/bytes.hpp"

namespace perdure {
namespace {

constexpr double half_life_bytes = 8 * mib;
/// A wider range can correct an estimate, but is no ground for a first one.
constexpr double widest_first_range = 2;

double position_of(double writers) {
  return std::min(std::log2(std::max(writers, 1.0)), static_cast<double>(SpeedModel::points - 1));
}

std::size_t nearest_point(double writers) {
  return static_cast<std::size_t>(std::lround(position_of(writers)));
}

bool is_speed(double value) { return std::isfinite(value) && value > 0; }

}  // namespace

std::optional<double> SpeedModel::total(double writers) const {
  const double position = position_of(writers);
  std::optional<std::size_t> below;
  for (std::size_t point = 0; point < points; ++point) {
    if (!is_speed(totals[point])) continue;
    if (static_cast<double>(point) >= position) {
      if (!below) return totals[point];
      const double part =
          (position - static_cast<double>(*below)) / static_cast<double>(point - *below);
      return std::lerp(totals[*below], totals[point], part);
    }
    below = point;
  }
  return below ? std::optional(totals[*below]) : std::nullopt;
}

void SpeedModel::set(double writers, double total_speed) {
  if (is_speed(total_speed)) totals[nearest_point(writers)] = total_speed;
}

void SpeedModel::observe(const SpeedSample& sample) {
  const double least = sample.at_least * sample.writers;
  const double most = std::max(least, sample.at_most * sample.writers);
  const std::size_t point = nearest_point(sample.writers);
  const bool is_steady = std::exchange(last_point, point) == point;
  const std::optional<double> expected = total(sample.writers);
  if (!expected) {
    if (most <= widest_first_range * least) set(sample.writers, most);
    return;
  }
  const double weight = 1 - std::exp2(-static_cast<double>(sample.bytes) / half_life_bytes);
  const double change = std::pow(std::clamp(*expected, least, most) / *expected, weight);
  if (!is_speed(change)) return;
  if (is_steady) {
    for (double& speed : totals) speed *= change;
  } else {
    totals[point] = (is_speed(totals[point]) ? totals[point] : *expected) * change;
  }
}

}  // namespace perdure
