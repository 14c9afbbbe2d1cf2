#include "compare/figures.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/variation/activity.hpp"
#include "compare/wording.hpp"

namespace perdure::cli::comparing {
namespace {

constexpr double chart_left = 110;
constexpr double chart_right = 880;
constexpr std::size_t lane_slices = 385;
constexpr std::size_t most_lanes = 12;
constexpr double lane_height = 18;
constexpr double lane_pitch = 22;
constexpr double lag_top = 24;
constexpr double lag_bottom = 170;
constexpr std::size_t most_lag_points = 800;

/// By Activity.
constexpr std::array<std::array<std::string_view, 2>, activity_count> activity_looks{{
    {"c0", "reading"},
    {"c3", "writing"},
    {"c2", "other I/O"},
    {"c4", "checkpoints"},
    {"c1", "without a core"},
    {"c5", "in MPI"},
}};

struct Scale {
  double least = 0;
  double most = 1;
  double from = chart_left;
  double to = chart_right;

  double operator()(double value) const {
    return most > least ? std::lerp(from, to, (value - least) / (most - least)) : from;
  }

  /// Up to about that many round values.
  std::vector<double> ticks(double count) const {
    if (!(most > least)) return {least};
    double step = std::pow(10, std::floor(std::log10((most - least) / count)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= (most - least) / step > count ? factor : 1;
    std::vector<double> values;
    for (double at = std::ceil(least / step); at * step <= most && values.size() < 20; ++at) {
      values.push_back(at * step);
    }
    return values;
  }
};

Markup time_axis(const Scale& x, double top, double bottom) {
  Markup svg;
  for (const double tick : x.ticks(8)) {
    svg.add(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/>)"
            R"(<text class="middle" x="{0:.1f}" y="{3}">{4}</text>)",
            x(tick), top, bottom, bottom + 16, time_text(tick));
  }
  return svg;
}

Markup marker(std::string_view label, double x, double top, double bottom) {
  const bool is_right = x > (chart_left + chart_right) / 2;
  return Markup().add(R"(<g class="first"><path class="first" d="M{:.1f} {}V{}"/>)"
                      R"(<text class="first {}" x="{:.1f}" y="{}">{}</text></g>)",
                      x, top - 10, bottom, is_right ? "end" : "", x + (is_right ? -4 : 4), top,
                      label);
}

Markup chart(std::string_view kind, double height, const Markup& svg, const Markup& below) {
  return Markup().add(R"(<figure class="chart {0}"><div class="wide">)"
                      R"(<svg role="img" aria-label="{0}" viewBox="0 0 900 {1}">{2}</svg></div>)"
                      "{3}</figure>\n",
                      kind, height, svg, below);
}

/// Those that the findings name come first.
std::vector<TraceId> roles_to_draw(const Variation& found) {
  std::vector<TraceId> roles;
  const auto add = [&](TraceId role) {
    const Role& one = found.matching.roles[role];
    const bool ran =
        one.processes[found.baseline_run] != no_id || one.processes[found.other_run] != no_id;
    if (ran && !one.is_launcher && roles.size() < most_lanes &&
        std::ranges::count(roles, role) == 0) {
      roles.push_back(role);
    }
  };
  if (found.first_divergence) add(found.first_divergence->role);
  for (const Ranked& ranked : found.blame.roles) {
    if (roles.size() < most_lanes / 2) add(ranked.id);
  }
  for (const bool ranked : {true, false}) {
    for (TraceId role = 0; role < std::ssize(found.matching.roles); ++role) {
      if ((found.matching.roles[role].rank >= 0) == ranked) add(role);
    }
  }
  std::ranges::sort(roles, {}, [&](TraceId role) {
    return std::pair(static_cast<std::uint32_t>(found.matching.roles[role].rank), role);
  });
  return roles;
}

Markup draw_lane(const Lane& lane, const Scale& x, double top) {
  Markup svg;
  const double end = std::min(x(lane.end), chart_right);
  svg.add(R"(<rect class="ground" x="{:.1f}" y="{}" width="{:.1f}" height="{}"/>)", x(lane.start),
          top, std::max(0.0, end - x(lane.start)), lane_height);
  constexpr double width = (chart_right - chart_left) / lane_slices;
  std::vector<double> floors(lane.slices.size(), top + lane_height);
  for (std::size_t activity = 0; activity < activity_count; ++activity) {
    Markup path;
    for (std::size_t at = 0; at < lane.slices.size(); ++at) {
      const double height = lane.slices[at][activity] * lane_height;
      if (height < 0.1) continue;
      path.add("M{0} {1:.1f}h{2}v-{3:.1f}h-{2}z", chart_left + width * static_cast<double>(at),
               floors[at], width, height);
      floors[at] -= height;
    }
    if (path.text().empty()) continue;
    svg.add(R"(<path class="{}" d="{}"/>)", activity_looks[activity][0], path);
  }
  return svg;
}

/// Draws from `top` down, and moves it on.
Result<Markup> draw_run(const Report& report, std::size_t run, const std::vector<TraceId>& roles,
                        const Scale& x, double& top) {
  const Variation& found = report.found;
  Markup svg;
  svg.add(R"(<text class="run" x="0" y="{}">{}: {}</text>)", top + 14, report.runs[run].name,
          time_text(found.lengths[run]));
  top += lane_pitch;
  for (const TraceId id : roles) {
    const Role& role = found.matching.roles[id];
    if (role.processes[run] == no_id) continue;
    PERDURE_ASSIGN(const Lane lane,
                   lane_of(report.runs[run], role.processes[run], x.most, lane_slices));
    svg.add(R"(<g class="lane"><text class="end" x="{}" y="{}">{}</text>{}</g>)", chart_left - 8,
            top + 13, role.name, draw_lane(lane, x, top));
    if (found.first_divergence && found.first_divergence->role == id) {
      const Fork& fork = found.first_divergence->fork;
      if (const auto& step = run == found.baseline_run ? fork.baseline : fork.other) {
        svg.add(R"(<path class="first fork" d="M{:.1f} {}v{}"/>)", x(step->start), top - 2,
                lane_height + 4);
      }
    }
    top += lane_pitch;
  }
  top += 8;
  return svg;
}

/// Against the baseline's time, over a band for the noise.
Markup draw_lag(const Report& report, std::span<const Meeting> meetings, const Scale& x) {
  Scale y{0, report.assumed.limit(x.most), lag_bottom, lag_top};
  for (const Meeting& meeting : meetings) {
    y.least = std::min(y.least, meeting.lag());
    y.most = std::max(y.most, meeting.lag());
  }
  const auto lower_edge = [&](double time) {
    return y(std::max(y.least, -report.assumed.limit(time)));
  };
  Markup svg;
  svg.add(R"(<path class="ground" d="M{0} {2:.1f}L{1} {3:.1f}V{4:.1f}L{0} {5:.1f}z"/>)", chart_left,
          chart_right, y(report.assumed.limit(0)), y(report.assumed.limit(x.most)),
          lower_edge(x.most), lower_edge(0));
  svg.add("{}", time_axis(x, lag_top, lag_bottom));
  for (const double tick : y.ticks(5)) {
    svg.add(R"(<path class="grid" d="M{} {:.1f}H{}"/>)"
            R"(<text class="end" x="{}" y="{:.1f}">{}</text>)",
            chart_left, y(tick), chart_right, chart_left - 8, y(tick) + 4, signed_time_text(tick));
  }
  Markup points;
  const std::size_t stride = meetings.size() / most_lag_points + 1;
  for (std::size_t at = (meetings.size() - 1) % stride; at < meetings.size(); at += stride) {
    points.add("{:.1f},{:.1f} ", x(meetings[at].baseline), y(meetings[at].lag()));
  }
  return svg.add(R"(<polyline class="curve c1" points="{}"/>)", points);
}

}  // namespace

Markup spread_figure(const Report& report, std::span<const double> by_run, double most) {
  const Scale x{0, most, 6, 294};
  Markup dots;
  for (std::size_t run = 0; run < by_run.size(); ++run) {
    const bool is_baseline = report.is_baseline(run);
    dots.add(R"(<circle class="{}" cx="{:.1f}" cy="{}" r="4"><title>{}: {}</title></circle>)",
             is_baseline ? "c0" : "c1", x(by_run[run]), is_baseline ? 6 : 14, report.runs[run].name,
             time_text(by_run[run]));
  }
  return Markup().add(R"(<svg class="spread" role="img" aria-label="spread" viewBox="0 0 300 20">)"
                      R"(<path class="grid" d="M6 2v16M6 10H294"/>{}</svg>)",
                      dots);
}

Result<Markup> timeline_figure(const Report& report) {
  const Variation& found = report.found;
  const std::vector<TraceId> roles = roles_to_draw(found);
  const Scale x{0, std::max(found.lengths[found.baseline_run], found.lengths[found.other_run])};
  double top = 0;
  PERDURE_ASSIGN(const Markup baseline, draw_run(report, found.baseline_run, roles, x, top));
  PERDURE_ASSIGN(const Markup other, draw_run(report, found.other_run, roles, x, top));
  Markup legend;
  for (const auto& look : activity_looks) {
    legend.add(R"(<li><i class="{}"></i>{})", look[0], look[1]);
  }
  legend.add(R"(<li><i class="between"></i>between calls)");
  if (found.first_divergence) legend.add(R"(<li><i class="first fork"></i>the order differs)");
  Markup below;
  below.add(R"(<ul class="legend">{}</ul>)", legend);
  if (roles.size() == most_lanes) {
    below.add("<figcaption>At most {} processes are drawn.</figcaption>", most_lanes);
  }
  return chart("timelines", top + 20,
               Markup().add("{}{}{}", time_axis(x, lane_pitch, top), baseline, other), below);
}

Markup lag_figure(const Report& report) {
  const Pace& pace = report.found.pace;
  if (pace.meetings.size() < 2) return {};
  const Scale x{0, std::ranges::max(pace.meetings, {}, &Meeting::baseline).baseline};
  Markup svg = draw_lag(report, pace.meetings, x);
  if (pace.parting) {
    svg.add("{}", marker("the timing parts", x(pace.parting->at.baseline), 14, lag_bottom));
  }
  return chart("lag", lag_bottom + 24, svg,
               Markup().add("<figcaption>How much later {} reaches the same calls in {}, against "
                            "the time in {}. The band is noise.</figcaption>",
                            report.found.matching.roles[pace.role].name, report.other().name,
                            report.baseline().name));
}

Markup series_figure(const Report& report, const SeriesTimes& series) {
  std::vector<Meeting> meetings;
  for (const VersionTimes& version : series.versions) {
    if (version.reached) meetings.push_back(*version.reached);
  }
  if (meetings.empty()) return {};
  const Scale x{0, std::ranges::max(meetings, {}, &Meeting::baseline).baseline};
  Markup svg = draw_lag(report, meetings, x);
  constexpr double verdicts = lag_bottom + 36;
  svg.add(R"(<text class="end" x="{}" y="{}">results</text>)", chart_left - 8, verdicts + 4);
  double last_drawn = 0;
  for (const VersionTimes& version : series.versions) {
    if (!version.reached) continue;
    const double at = x(version.reached->baseline);
    if (version.version == series.timing_parts) {
      svg.add("{}", marker(fmt::format("timing: version {}", version.version), at, 14, lag_bottom));
    }
    if (version.version == series.results_part) {
      svg.add("{}", marker(fmt::format("results: version {}", version.version), at, verdicts + 22,
                           verdicts));
    } else if (version.verdict.empty() || std::abs(at - last_drawn) < 2) {
      continue;
    }
    svg.add(R"(<circle class="{0}" cx="{1:.1f}" cy="{2}" r="4"><title>{3}: {0}</title></circle>)",
            version.verdict, at, verdicts, version.version);
    last_drawn = at;
  }
  return chart("versions", verdicts + 28, svg,
               Markup().add("<figcaption>How much later {} reaches each checkpoint, against the "
                            "time in {}, and whether they agree.</figcaption>",
                            report.other().name, report.baseline().name));
}

}  // namespace perdure::cli::comparing
