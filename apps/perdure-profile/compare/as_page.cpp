#include <algorithm>

#include "compare/figures.hpp"
#include "compare/wording.hpp"
#include "output/report_page.hpp"

namespace perdure::cli::comparing {
namespace {

constexpr std::size_t most_shown_items = 8;

constexpr std::string_view variation_style = R"(.shift { color: var(--different) }
.noise { color: var(--same) }
table + table, .wide + .wide, dl + figure, figure + figure, figure + .wide { margin-top: 16px }
td.dots { width: 300px; padding-right: 0 }
td.number { width: 4em }
.spread { min-width: 200px } .spread circle { opacity: .75 }
.lane { shape-rendering: crispEdges } .lane .c5 { opacity: .55 }
text.run { fill: var(--ink); font-weight: 600 }
path.fork { stroke-width: 3 } .legend .fork { width: 3px }
.legend .c5 { opacity: .55 }
.legend .between { background: var(--ground); outline: 1px solid var(--rule) }
.parts { font-weight: 600 }
)";

Markup note_list(const std::vector<Note>& notes) {
  Markup items;
  for (const Note& note : notes) items.add("<dt>{}</dt><dd>{}</dd>", note.topic, note.text);
  return Markup().add("<dl>{}</dl>\n", items);
}

Markup spread_table(std::string_view kind, std::string_view title, const Markup& rows) {
  return Markup().add(R"(<div class="wide"><table class="{}"><tr><th>{}<th class="number">Time)"
                      R"(<th class="number">Share<th>In each run{}</table></div>)"
                      "\n",
                      kind, title, rows);
}

/// All spreads are on the scale of the longest run.
Markup spread_row(const Report& report, const Markup& name, const Growth& growth) {
  const double longest = std::ranges::max(report.found.lengths);
  return Markup().add(
      R"(<tr><td>{}<td class="number">{}<td class="number">{}<td class="dots">{})", name,
      growth.excess > 0 ? signed_time_text(growth.excess) : "", share_text(report, growth.excess),
      growth.seconds.empty() ? Markup() : spread_figure(report, growth.seconds, longest));
}

Markup causes_section(const Report& report) {
  Markup rows = spread_row(report, Markup().add("The whole run"),
                           {report.difference(), report.found.lengths});
  for (const Cause& cause : report.found.blame.causes) {
    Markup name;
    name.add(R"(<strong>{}</strong> <bdi>{}</bdi><div class="note">{}</div>)", title_of(cause),
             place_of(report, cause), evidence_for(report, cause));
    rows.add("{}", spread_row(report, name, cause.growth));
  }
  return Markup().add(R"(<h2>{}</h2>{}<ul class="legend"><li><i class="c0"></i>baseline)"
                      R"(<li><i class="c1"></i>compared<li>on a scale from 0 to {}</ul>)",
                      report.found.shift.is_real ? "Causes" : "Spread, and any suspects",
                      spread_table("causes", "", rows),
                      time_text(std::ranges::max(report.found.lengths)));
}

Markup rankings_section(const Report& report) {
  Markup tables;
  for (const Ranking& ranking : rankings_of(report)) {
    Markup rows;
    for (const Ranked& item :
         ranking.items.first(std::min(ranking.items.size(), most_shown_items))) {
      const Markup name = Markup().add("<bdi>{}</bdi>", ranking.name(report, item.id));
      rows.add("{}", spread_row(report, name, item.growth));
    }
    if (ranking.items.empty()) continue;
    tables.add("{}", spread_table(ranking.plural, fmt::format("By {}", ranking.singular), rows));
  }
  if (tables.text().empty()) return tables;
  return Markup().add("<h2>{}</h2>\n{}",
                      report.found.shift.is_real ? "Where the time went" : "What varies the most",
                      tables);
}

Markup series_section(const Report& report, const SeriesTimes& series) {
  Markup rows;
  for (const VersionTimes& version : telling_versions(series, 3)) {
    const auto cells = cells_of(version);
    rows.add(R"(<tr><td>{0}<td class="{1} {2}">{1}<td class="number">{3}<td class="number">{4})"
             R"(<td class="number {5}">{6})",
             cells[0], cells[1], version.version == series.results_part ? "parts" : "", cells[2],
             cells[3], version.version == series.timing_parts ? "first parts" : "", cells[4]);
  }
  return Markup().add(R"(<h2>In <bdi>{}</bdi>, {}</h2>{}<div class="wide"><table class="series">)"
                      R"(<tr><th>Version<th>Results<th class="number">Baseline)"
                      R"(<th class="number">Compared<th class="number">Lag{}</table></div>)",
                      series.name, outcome_of(series), series_figure(report, series), rows);
}

}  // namespace

Result<std::string> as_page(const Report& report) {
  std::vector<Note> facts = opening_notes(report);
  for (const Run& run : report.runs) {
    for (const std::string& warning : run.summary.warnings) {
      facts.push_back({"Warning", run.name + ": " + warning});
    }
  }
  Markup html;
  html.add(
      "<title>perdure profile compare: {1}</title>\n<body>\n"
      "<h1>perdure profile compare: <span class=\"{0}\">{0}</span></h1>\n<p>{1}.</p>\n{2}{3}\n",
      verdict_of(report), headline_of(report), note_list(facts), causes_section(report));
  html.add("<h2>Timelines</h2>\n{}", note_list(closing_notes(report)));
  if (report.found.has_timelines) {
    PERDURE_ASSIGN(const Markup timelines, timeline_figure(report));
    html.add("{}{}", timelines, lag_figure(report));
  }
  if (report.series) {
    for (const SeriesTimes& series : *report.series)
      html.add("{}\n", series_section(report, series));
  }
  return report_page(variation_style, html.add("{}", rankings_section(report)));
}

}  // namespace perdure::cli::comparing
