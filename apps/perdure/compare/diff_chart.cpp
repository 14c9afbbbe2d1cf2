#include <algorithm>
#include <cmath>

#include "analysis/compare/growth.hpp"
#include "compare/diff_figures.hpp"
#include "compare/diff_phrases.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_curves = 6;   // As many as there are colours.
constexpr std::size_t most_marks = 100;  // On a curve. More would cover each other.
constexpr int most_axis_labels = 9;

// From the top: a lane for infinity, the log scale, a lane for 0, and the verdicts.
constexpr double plot_left = 72;
constexpr double plot_right = 880;
constexpr double infinity_lane = 26;
constexpr double scale_bottom = 280;
constexpr double zero_lane = 304;
constexpr double verdict_lane = 320;
constexpr double lane_height = 24;

enum class Known : std::uint8_t { exactly, at_most, at_least };

struct CurvePoint {
  std::uint64_t version = 0;
  double size = 0;
  Known known = Known::exactly;
};

struct Curve {
  std::string region;
  std::vector<CurvePoint> points;
};

Curve curve_of(const analysis::SeriesFindings& series, const std::string& name, Measure measure) {
  Curve curve{name};
  for (const analysis::VersionFindings& version : series.versions) {
    const analysis::RegionFindings* region = find_region(version, name);
    if (region == nullptr) continue;
    const double size = measure == Measure::absolute ? region->max_abs : region->max_rel;
    const bool is_bounded = measure == Measure::absolute && region->max_abs_at_most &&
                            std::isfinite(*region->max_abs_at_most);
    if (region->is_measured) {
      curve.points.push_back({version.version, size});
    } else if (is_bounded && (region->verdict != analysis::Verdict::different || size == 0)) {
      curve.points.push_back({version.version, *region->max_abs_at_most, Known::at_most});
    } else if (size > 0) {
      curve.points.push_back({version.version, size, Known::at_least});
    }
  }
  return curve;
}

struct ChartScale {
  std::uint64_t first_version = 0;
  std::uint64_t last_version = 1;
  int lowest_decade = 0;
  int highest_decade = 0;
  bool has_infinity = false;

  double top() const { return infinity_lane + (has_infinity ? lane_height : 0); }
  double x(std::uint64_t version) const {
    constexpr double inset = 14;
    return std::lerp(plot_left + inset, plot_right - inset,
                     static_cast<double>(version - first_version) /
                         static_cast<double>(last_version - first_version));
  }
  double y_of_decade(double decade) const {
    return std::lerp(scale_bottom, top(),
                     (decade - lowest_decade) / (highest_decade - lowest_decade));
  }
  double y(double size) const {
    if (size == 0) return zero_lane;
    return std::isinf(size) ? infinity_lane : y_of_decade(std::log10(size));
  }
};

ChartScale scale_for(const analysis::SeriesFindings& series, const std::vector<Curve>& curves,
                     double tolerance) {
  ChartScale scale{series.versions.front().version, series.versions.back().version};
  std::vector<double> sizes{tolerance};
  for (const Curve& curve : curves) {
    for (const CurvePoint& point : curve.points) sizes.push_back(point.size);
  }
  scale.has_infinity = std::erase(sizes, INFINITY) > 0;
  std::erase(sizes, 0.0);
  if (sizes.empty()) sizes.push_back(1);
  const auto [least, most] = std::ranges::minmax(sizes);
  scale.lowest_decade = static_cast<int>(std::ceil(std::log10(least))) - 1;
  scale.highest_decade = static_cast<int>(std::floor(std::log10(most))) + 1;
  return scale;
}

/// The least of 1, 2, 5, 10, 20 and so on that cuts `span` into few enough parts.
std::uint64_t round_step(std::uint64_t span) {
  for (std::uint64_t power = 1;; power *= 10) {
    for (const std::uint64_t step : {power, 2 * power, 5 * power}) {
      if (span / step < most_axis_labels) return step;
    }
  }
}

Markup draw_axes(const ChartScale& scale) {
  Markup svg;
  const auto level = [&](double y, std::string_view label) {
    svg.add(
        R"(<path class="grid" d="M{} {:.1f}H{}"/><text class="end" x="{}" y="{:.1f}">{}</text>)",
        plot_left, y, plot_right, plot_left - 8, y + 4, label);
  };
  const auto decades = static_cast<int>(round_step(scale.highest_decade - scale.lowest_decade));
  for (int decade = scale.lowest_decade; decade <= scale.highest_decade; ++decade) {
    if (decade % decades != 0) continue;
    level(scale.y_of_decade(decade), decade == 0 ? "1" : fmt::format("1e{}", decade));
  }
  level(zero_lane, "0");
  if (scale.has_infinity) level(infinity_lane, "NaN, inf");

  const std::uint64_t step = round_step(scale.last_version - scale.first_version);
  for (std::uint64_t version = (scale.first_version + step - 1) / step * step;
       version <= scale.last_version; version += step) {
    svg.add(R"(<text class="middle" x="{:.1f}" y="{}">{}</text>)", scale.x(version),
            verdict_lane + 28, version);
  }
  return svg.add(R"(<text class="end" x="{0}" y="{1}">verdict</text>)"
                 R"(<text class="end" x="{2}" y="{3}">version</text>)",
                 plot_left - 8, verdict_lane + 9, plot_left - 8, verdict_lane + 28);
}

Markup draw_verdicts(const analysis::SeriesFindings& series, const ChartScale& scale) {
  const auto& all = series.versions;
  const auto edge_before = [&](std::size_t at) {
    if (at == 0 || at == all.size()) return at == 0 ? plot_left : plot_right;
    return (scale.x(all[at - 1].version) + scale.x(all[at].version)) / 2;
  };
  Markup svg;
  for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
    while (end < all.size() && all[end].verdict == all[first].verdict) ++end;
    svg.add(R"(<rect class="{0}" x="{1:.1f}" y="{2}" width="{3:.1f}" height="10">)"
            "<title>{0}: versions {4} to {5}</title></rect>",
            name_of(all[first].verdict), edge_before(first), verdict_lane,
            std::max(edge_before(end) - edge_before(first), 1.0), all[first].version,
            all[end - 1].version);
  }
  if (series.first_version) {
    const double x = scale.x(*series.first_version);
    const bool is_left = x < (plot_left + plot_right) / 2;
    svg.add(R"(<path class="first" d="M{:.1f} 4V{}"/>)"
            R"(<text class="first {}" x="{:.1f}" y="14">first difference: version {}</text>)",
            x, verdict_lane, is_left ? "start" : "end", x + (is_left ? 6 : -6),
            *series.first_version);
  }
  return svg;
}

Markup draw_curve(const Curve& curve, const ChartScale& scale) {
  Markup solid;
  Markup dotted;
  Markup marks;
  for (std::size_t at = 0; at < curve.points.size(); ++at) {
    const CurvePoint& point = curve.points[at];
    const double x = scale.x(point.version);
    const double y = scale.y(point.size);
    if (at > 0) {
      const CurvePoint& before = curve.points[at - 1];
      (point.known == Known::exactly && before.known == Known::exactly ? solid : dotted)
          .add("M{:.1f} {:.1f}L{:.1f} {:.1f}", scale.x(before.version), scale.y(before.size), x, y);
    }
    if (curve.points.size() > most_marks) continue;
    const std::string size = format_figure(point.size);
    if (point.known == Known::exactly) {
      marks.add(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{} at version {}: {}</title></circle>)",
          x, y, curve.region, point.version, size);
    } else {
      const bool is_upper = point.known == Known::at_most;
      marks.add(R"(<path class="bound" d="M{:.1f} {:.1f}h9l-4.5 {}z">)"
                "<title>{} at version {}: at {} {}</title></path>",
                x - 4.5, y, is_upper ? 8 : -8, curve.region, point.version,
                is_upper ? "most" : "least", size);
    }
  }
  return Markup().add(R"(<path class="curve" d="{}"/><path class="curve dotted" d="{}"/>{})", solid,
                      dotted, marks);
}

Markup draw_legend(const analysis::SeriesFindings& series, const std::vector<Curve>& curves) {
  Markup legend;
  for (std::size_t at = 0; at < curves.size(); ++at) {
    legend.add(R"(<li><i class="line c{}"></i><bdi>{}</bdi></li>)", at, curves[at].region);
  }
  for (const Known known : {Known::at_most, Known::at_least}) {
    if (std::ranges::any_of(curves, [&](const Curve& curve) {
          return std::ranges::count(curve.points, known, &CurvePoint::known) > 0;
        })) {
      known == Known::at_most ? legend.add("<li>&#9661; at most</li>")
                              : legend.add("<li>&#9651; at least</li>");
    }
  }
  for (const auto verdict :
       {analysis::Verdict::same, analysis::Verdict::undecided, analysis::Verdict::different}) {
    if (std::ranges::count(series.versions, verdict, &analysis::VersionFindings::verdict) > 0) {
      legend.add(R"(<li><i class="{0}"></i>{0}</li>)", name_of(verdict));
    }
  }
  return legend;
}

}  // namespace

Markup difference_chart(const analysis::SeriesFindings& series, Measure measure, double tolerance) {
  std::vector<Curve> curves;
  for (const std::string& name : leading_regions(series, most_curves)) {
    curves.push_back(curve_of(series, name, measure));
  }
  const ChartScale scale = scale_for(series, curves, tolerance);
  Markup svg = draw_axes(scale);
  if (tolerance > 0) {
    const Tolerance named =
        measure == Measure::absolute ? Tolerance{.atol = tolerance} : Tolerance{.rtol = tolerance};
    svg.add(R"(<path class="tolerance" d="M{0} {1:.1f}H{2}"/>)"
            R"(<text class="tolerance" x="{3}" y="{4:.1f}">{5}</text>)",
            plot_left, scale.y(tolerance), plot_right, plot_left + 4, scale.y(tolerance) - 6,
            describe_tolerance(named));
  }
  svg.add("{}", draw_verdicts(series, scale));
  for (std::size_t at = curves.size(); at-- > 0;) {
    svg.add(R"(<g class="c{}">{}</g>)", at, draw_curve(curves[at], scale));
  }
  return Markup().add(
      R"(<figure class="chart"><h3>Largest {0} difference</h3><div class="wide">)"
      R"(<svg viewBox="0 0 900 356" role="img" aria-label="Largest {0} difference over versions">)"
      R"({1}</svg></div><ul class="legend">{2}</ul></figure>)",
      measure == Measure::absolute ? "absolute" : "relative", svg, draw_legend(series, curves));
}

}  // namespace perdure::cli
