#include "analysis/compare/growth.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "storage/format/typing.hpp"

namespace perdure::analysis {
namespace {

using Stretch = std::span<const GrowthPoint>;

constexpr std::size_t fewest_points = 3;
/// A step is a jump if it is this many decades more than twice what the steps around it suggest.
constexpr double jump_decades = 0.95;
constexpr std::size_t steps_around = 2;
/// A change by less than this factor is no trend.
constexpr double least_change = 3;
constexpr double widest_flat_band = 10;
/// The parts of the variance that a line must explain.
constexpr double good_linear_fit = 0.9;
constexpr double good_logarithmic_fit = 0.8;
constexpr double nearly_exact_fit = 0.99;

struct FittedLine {
  double slope = 0;
  double quality = 0;
};

double versions_between(const GrowthPoint& earlier, const GrowthPoint& later) {
  return static_cast<double>(later.version - earlier.version);
}

double largest_size(Stretch points) {
  return std::ranges::max(points, {}, &GrowthPoint::size).size;
}

/// By least squares, through `height(size)` over the version.
template <class Height>
FittedLine fit_line(Stretch points, Height height) {
  double mean_x = 0;
  double mean_y = 0;
  for (const GrowthPoint& point : points) {
    mean_x += versions_between(points.front(), point) / static_cast<double>(points.size());
    mean_y += height(point.size) / static_cast<double>(points.size());
  }
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const GrowthPoint& point : points) {
    const double x = versions_between(points.front(), point) - mean_x;
    const double y = height(point.size) - mean_y;
    xx += x * x;
    xy += x * y;
    yy += y * y;
  }
  return xx > 0 && yy > 0 ? FittedLine{xy / xx, xy * xy / (xx * yy)} : FittedLine{};
}

FittedLine fit_sizes(Stretch points) {
  // Their squares might overflow or vanish.
  const double unit = largest_size(points);
  FittedLine line = fit_line(points, [&](double size) { return size / unit; });
  line.slope *= unit;
  return line;
}

FittedLine fit_decades(Stretch points) {
  return fit_line(points, [](double size) { return std::log10(size); });
}

/// How far each point lies above all before it. A difference that dips and comes back, as a
/// single value's does when it changes sign, so makes no step.
struct GrowthStep {
  double from = 0;
  double decades = 0;
};

std::vector<GrowthStep> steps_of(Stretch points) {
  std::vector<GrowthStep> steps(points.size());
  double highest = 0;
  std::size_t differences = 0;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const GrowthPoint& point = points[index];
    // Rounding may reach a small value first, and a large one a version later.
    const double base = differences < 2 ? std::max(highest, point.rounding) : highest;
    const bool is_known = index > 0 && !(point.is_bound && highest == 0);
    steps[index].from = highest;
    if (is_known && point.size > base) {
      steps[index].decades = std::log10(point.size) - std::log10(base);
    }
    highest = std::max(highest, point.size);
    differences += point.size > 0 ? 1 : 0;
  }
  return steps;
}

bool is_jump(Stretch points, std::span<const GrowthStep> steps, std::size_t at) {
  if (steps[at].decades < jump_decades) return false;
  if (std::isinf(points[at].size)) return true;
  if (points.size() < fewest_points) return false;
  double rate = 0;
  const std::size_t end = std::min(points.size(), at + steps_around + 1);
  for (std::size_t other = std::max(at, steps_around + 1) - steps_around; other < end; ++other) {
    if (other == at || std::isinf(steps[other].decades)) continue;
    rate =
        std::max(rate, steps[other].decades / versions_between(points[other - 1], points[other]));
  }
  const double expected = rate * versions_between(points[at - 1], points[at]);
  if (steps[at].decades < 2 * expected + jump_decades) return false;
  // The first step of a straight line from 0 is by any factor.
  const Stretch onward = points.subspan(at - 1);
  return onward.size() <= fewest_points || std::isinf(largest_size(onward)) ||
         fit_sizes(onward).quality < nearly_exact_fit;
}

/// Equal bounds at the start say only that the difference was still too small to see.
std::vector<GrowthPoint> telling_points(Stretch points) {
  std::vector<GrowthPoint> kept;
  std::ranges::copy_if(points, std::back_inserter(kept), [](const GrowthPoint& point) {
    return point.size > 0 && std::isfinite(point.size);
  });
  const auto seen = std::ranges::find_if(kept, [&](const GrowthPoint& point) {
    return !point.is_bound || point.size != kept.front().size;
  });
  if (seen != kept.end() && seen->size > kept.front().size) kept.erase(kept.begin(), seen);
  return kept;
}

/// Chaos grows until the two runs have nothing in common. Returns the points up to there.
Stretch before_plateau(Stretch points) {
  const double most = largest_size(points);
  const auto near_top = std::ranges::find_if(
      points, [&](const GrowthPoint& point) { return point.size >= most / least_change; });
  const Stretch rising(points.begin(), near_top + 1);
  if (rising.size() < fewest_points) return points;
  const double foregone = fit_decades(rising).slope * versions_between(*near_top, points.back());
  return foregone >= std::log10(widest_flat_band * most / near_top->size) ? rising : points;
}

Growth trend_of(Stretch points) {
  if (points.size() < fewest_points) return {};
  Growth growth{.first_version = points.front().version,
                .last_version = points.back().version,
                .least = std::ranges::min(points, {}, &GrowthPoint::size).size,
                .most = largest_size(points),
                .is_rough = std::ranges::any_of(points, &GrowthPoint::is_bound)};
  const FittedLine straight = fit_sizes(points);
  if (straight.slope > 0 && growth.most >= 2 * growth.least &&
      straight.quality >= std::max(good_linear_fit, fit_decades(points).quality)) {
    growth.trend = Trend::linear;
    growth.per_version = straight.slope;
    return growth;
  }
  const Stretch rising = before_plateau(points);
  const FittedLine line = fit_decades(rising);
  const double decades = std::abs(line.slope) * versions_between(rising.front(), rising.back());
  if (line.quality < good_logarithmic_fit || decades < std::log10(least_change)) {
    growth.trend = growth.most / growth.least <= widest_flat_band ? Trend::flat : Trend::uneven;
    return growth;
  }
  growth.trend = line.slope > 0 ? Trend::exponential : Trend::shrinking;
  growth.versions_per_tenfold = 1 / std::abs(line.slope);
  growth.last_version = rising.back().version;
  growth.levels_off = rising.size() < points.size();
  return growth;
}

/// 0 for what is exact.
double epsilon_of(std::string_view type_name) {
  const ElementType type = parse_element_type(type_name).value_or(ElementType::opaque);
  if (type == ElementType::float64 || type == ElementType::complex128) return 0x1p-52;
  if (type == ElementType::float32 || type == ElementType::complex64) return 0x1p-23;
  if (type == ElementType::float16) return 0x1p-10;
  return type == ElementType::bfloat16 ? 0x1p-7 : 0;
}

/// Rounding leaves half the digits alone. A value that should be 0 has no digits to keep, so a few
/// units in the last place of 1 pass too.
double rounding_in(const RegionFindings& region) {
  constexpr double units = 16;
  const double epsilon = epsilon_of(region.type);
  const bool has_scale = region.is_measured && region.max_rel > 0 && std::isfinite(region.max_abs);
  const double scale = has_scale ? region.max_abs / region.max_rel : 0;
  return std::max(units * epsilon, std::sqrt(epsilon) * scale);
}

}  // namespace

std::string_view name_of(Trend trend) {
  constexpr std::array names{"too_few",     "none",      "flat",  "linear",
                             "exponential", "shrinking", "uneven"};
  return names.at(static_cast<std::size_t>(trend));
}

Growth judge_growth(Stretch points) {
  if (points.empty()) return {};
  if (largest_size(points) == 0) return {.trend = Trend::none};
  const std::vector<GrowthStep> steps = steps_of(points);
  std::optional<Jump> first_jump;
  std::vector<GrowthPoint> longest;
  std::size_t start = 0;
  for (std::size_t end = 1; end <= points.size(); ++end) {
    if (end < points.size() && !is_jump(points, steps, end)) continue;
    if (end < points.size() && !first_jump) {
      first_jump = Jump{points[end].version, steps[end].from, points[end].size};
    }
    std::vector<GrowthPoint> stretch = telling_points(points.subspan(start, end - start));
    if (stretch.size() > longest.size()) longest = std::move(stretch);
    start = end;
  }
  Growth growth = trend_of(longest);
  growth.jump = first_jump;
  return growth;
}

const RegionFindings* find_region(const VersionFindings& version, std::string_view name) {
  const auto found = std::ranges::lower_bound(version.regions, name, {}, &RegionFindings::name);
  return found != version.regions.end() && found->name == name ? &*found : nullptr;
}

std::vector<GrowthPoint> growth_points(const SeriesFindings& series, std::string_view region) {
  std::vector<GrowthPoint> points;
  for (const VersionFindings& version : series.versions) {
    const RegionFindings* found = find_region(version, region);
    if (found == nullptr || !(found->is_measured || found->max_abs_at_most)) continue;
    const double size = found->is_measured ? found->max_abs : *found->max_abs_at_most;
    // Bytes with no type differ by no amount, and an infinite bound says nothing.
    if (found->is_measured ? size == 0 && found->differing > 0 : std::isinf(size)) continue;
    points.push_back({version.version, size, !found->is_measured, rounding_in(*found)});
  }
  return points;
}

}  // namespace perdure::analysis
