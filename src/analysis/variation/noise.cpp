#include "analysis/variation/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/median.hpp"

namespace perdure::variation {
namespace {

constexpr double standard_errors = 3;
/// The median distance between two normal samples, in deviations.
constexpr double median_distance = 0.954;
constexpr double noise_stretches = 16;

void sort_by_length(Group& group, std::span<const double> lengths) {
  std::ranges::stable_sort(group, {}, [&](std::size_t run) { return lengths[run]; });
}

/// From the distances between runs of one side, so that one stray run doesn't hide a shift.
double deviation_between(std::span<const double> lengths, const Sides& sides) {
  std::vector<double> distances;
  for (const Group* group : {&sides.baseline, &sides.others}) {
    for (const std::size_t one : *group) {
      for (const std::size_t other : *group) {
        if (one < other) distances.push_back(std::abs(lengths[one] - lengths[other]));
      }
    }
  }
  return median(std::move(distances)) / median_distance;
}

}  // namespace

double median_of(std::span<const double> by_run, const Group& group) {
  std::vector<double> values;
  values.reserve(group.size());
  for (const std::size_t run : group) values.push_back(by_run[run]);
  return median(std::move(values));
}

std::size_t typical_of(std::span<const double> lengths, Group group) {
  sort_by_length(group, lengths);
  return group[(group.size() - 1) / 2];
}

Sides find_sides(std::span<const double> lengths) {
  if (lengths.size() == 2) return {{0}, {1}};
  Group all(lengths.size());
  std::iota(all.begin(), all.end(), 0);
  sort_by_length(all, lengths);
  const auto gap_before = [&](auto at) { return lengths[*at] - lengths[*(at - 1)]; };
  auto widest = all.begin() + 1;
  for (auto at = widest; at != all.end(); ++at) {
    if (gap_before(at) > gap_before(widest)) widest = at;
  }
  return {Group(all.begin(), widest), Group(widest, all.end()), /*were_found=*/true};
}

double AssumedNoise::limit(double length) const {
  return standard_errors * std::numbers::sqrt2 * deviation(length);
}

double deviation_within(std::span<const Meeting> meetings) {
  if (meetings.empty()) return 0;
  const double direction = meetings.back().lag() < meetings.front().lag() ? -1 : 1;
  const double stretch = (meetings.back().baseline - meetings.front().baseline) / noise_stretches;
  double squares = 0;
  Meeting from = meetings.front();
  for (const Meeting& to : meetings) {
    if (to.baseline - from.baseline < stretch) continue;
    const double gained = std::max(0.0, direction * (from.lag() - to.lag()));
    squares += gained * gained;
    from = to;
  }
  // This is half of the variance of the difference, which is that of two runs.
  return std::sqrt(squares);
}

std::size_t first_apart(std::span<const Meeting> meetings, const AssumedNoise& assumed) {
  std::size_t first = meetings.size();
  for (; first > 0; --first) {
    const Meeting& before = meetings[first - 1];
    if (std::abs(before.lag()) <= assumed.limit(std::min(before.baseline, before.other))) break;
  }
  return first;
}

Shift judge_shift(std::span<const double> lengths, const Sides& sides, const AssumedNoise& assumed,
                  double within) {
  Shift shift{median_of(lengths, sides.baseline), median_of(lengths, sides.others)};
  const auto baseline_runs = static_cast<double>(sides.baseline.size());
  const auto other_runs = static_cast<double>(sides.others.size());
  // Sides that were chosen for being far apart gain nothing from their numbers.
  const double error =
      sides.were_found ? std::numbers::sqrt2 : std::sqrt(1 / baseline_runs + 1 / other_runs);
  const auto consider = [&](NoiseSource source, double deviation, double doubt) {
    const double limit = standard_errors * doubt * deviation * error;
    if (limit <= shift.limit) return;
    shift.limit = limit;
    shift.deviation = deviation;
    shift.source = source;
  };
  consider(NoiseSource::assumed, assumed.deviation(std::min(shift.baseline, shift.others)), 1);
  if (const double freedom = baseline_runs + other_runs - 2; freedom > 0) {
    consider(NoiseSource::between_runs, deviation_between(lengths, sides), 1 + 1 / freedom);
  } else {
    consider(NoiseSource::within_runs, within, 1);
  }
  shift.is_real = std::abs(shift.others - shift.baseline) > shift.limit;
  return shift;
}

}  // namespace perdure::variation
