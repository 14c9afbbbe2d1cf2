#include <algorithm>

#include "compare/diff_figures.hpp"
#include "compare/diff_phrases.hpp"
#include "compare/diff_reports.hpp"
#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_page_rows = 200;
constexpr std::size_t most_page_maps = 6;

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2026; --faint: #5c6570; --rule: #dfe3e8;
  --ground: #f3f5f7; --same: #1a7f4b; --undecided: #9a6700; --different: #c4302b;
  --c0: #0b69b7; --c1: #d9730d; --c2: #7b4bc4; --c3: #0e8f8f; --c4: #c2408f; --c5: #6b7785 }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171b; --ink: #e6e9ed; --faint: #9aa4b0; --rule: #30363e; --ground: #1f242a;
    --same: #4cc38a; --undecided: #e3b341; --different: #ff7b72;
    --c0: #58a6ff; --c1: #ffa657; --c2: #bc8cff; --c3: #39c5cf; --c4: #f778ba; --c5: #a5b0bd } }
body { max-width: 900px; margin: 0 auto; padding: 24px 16px 48px; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 8px; font-size: 26px }
h2 { margin: 28px 0 12px; padding-top: 20px; border-top: 1px solid var(--rule); font-size: 19px }
h3 { margin: 28px 0 8px; font-size: 16px }
h4 { margin: 0; font-size: 15px }
dl { display: grid; grid-template-columns: 90px 1fr; gap: 2px 12px; margin: 0 }
dt, th, figcaption, .legend, .note { color: var(--faint) }
dd, figure { margin: 0 }
.same { color: var(--same) } .undecided { color: var(--undecided) }
.different, .first { color: var(--different) }
.c0 { color: var(--c0) } .c1 { color: var(--c1) } .c2 { color: var(--c2) }
.c3 { color: var(--c3) } .c4 { color: var(--c4) } .c5 { color: var(--c5) }
.wide { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 16px 5px 0; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; white-space: nowrap }
th { font-weight: 500 }
td:first-child { min-width: 9em; white-space: normal }
.number { text-align: right }
.note, figcaption, .legend { font-size: 13px }
svg { display: block; width: 100%; overflow: visible; fill: currentColor }
.chart svg { min-width: 640px }
text { fill: var(--faint); font-size: 12px }
text.first, text.tolerance { fill: currentColor; font-weight: 600 }
.end { text-anchor: end } .middle { text-anchor: middle }
path.grid { stroke: var(--rule) }
path.first { stroke: currentColor }
path.tolerance { stroke: currentColor; stroke-dasharray: 6 4 }
.curve { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round }
.dotted { stroke-dasharray: 1 5 }
.bound { fill: var(--page); stroke: currentColor; stroke-width: 1.5 }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 4px 0 0; padding: 0;
  list-style: none; justify-content: center }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px;
  background: currentColor }
.legend .line { width: 16px; height: 3px; vertical-align: middle }
.maps { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr));
  gap: 20px 32px }
.map svg { max-width: 420px; color: var(--different); shape-rendering: crispEdges }
.ground { fill: var(--ground); stroke: var(--rule) }
.shade0 { opacity: .4 } .shade1 { opacity: .6 } .shade2 { opacity: .8 }
</style>
)";

using PageRows = std::span<const analysis::RegionFindings>;

Markup remark_list(const std::vector<Remark>& remarks) {
  Markup items;
  for (const Remark& remark : remarks) {
    items.add("<dt>{}</dt><dd>{}</dd>", remark.topic, remark.text);
  }
  return remarks.empty() ? items : Markup().add("<dl>{}</dl>\n", items);
}

Markup region_table(PageRows regions, bool has_ranks) {
  Markup rows;
  for (const analysis::RegionFindings& region :
       regions.first(std::min(regions.size(), most_page_rows))) {
    const RegionCells cells = cells_of(region);
    rows.add(R"(<tr><td><bdi>{0}</bdi><div class="note">{1}</div><td>{2}<td class="{3}">{3})"
             R"(<td class="number">{4}<td class="number">{5}<td class="number">{6})",
             region.name, region.reason, cells.type, name_of(region.verdict), cells.differing,
             cells.max_abs, cells.max_rel);
    if (has_ranks) rows.add("<td>{}", cells.ranks);
  }
  Markup html;
  html.add(R"(<div class="wide"><table class="regions"><tr><th>Region<th>Type<th>Verdict)"
           R"(<th class="number">Differing<th class="number">Max abs<th class="number">Max rel)");
  if (has_ranks) html.add("<th>Ranks in A");
  html.add("{}</table></div>\n", rows);
  if (regions.size() > most_page_rows) {
    html.add(R"(<p class="note">And {}, which --json lists.</p>)",
             counted(regions.size() - most_page_rows, "more region"));
  }
  return html;
}

Markup starting_places(PageRows regions, bool has_ranks) {
  Markup maps;
  Markup rows;
  for (const analysis::RegionFindings& region :
       regions.first(std::min(regions.size(), most_page_maps))) {
    maps.add("{}", difference_map(region));
    for (const analysis::Sample& sample : region.samples) {
      rows.add("<tr><td><bdi>{}</bdi>{}<td>{}<td>{}", region.name, describe_cell(region, sample),
               sample.a.empty() ? "?" : sample.a, sample.b.empty() ? "?" : sample.b);
      if (has_ranks) rows.add("<td>{}", sample.rank);
    }
  }
  Markup html;
  if (!maps.text().empty()) html.add(R"(<h3>Where it starts</h3><div class="maps">{}</div>)", maps);
  if (rows.text().empty()) return html;
  html.add(R"(<h3>The first values that differ</h3><div class="wide"><table class="samples">)"
           "<tr><th>Place<th>A<th>B");
  if (has_ranks) html.add("<th>Rank in A");
  return html.add("{}</table></div>\n", rows);
}

Markup series_section(const Comparison& comparison, const analysis::SeriesFindings& series) {
  const std::string title = title_of(series);
  std::string outcome =
      (title.empty() ? "" : "in " + title + ", ") + describe_outcome(comparison, series);
  outcome[0] = static_cast<char>(outcome[0] - 'a' + 'A');
  Markup html;
  html.add("<h2>{}</h2>\n{}", outcome, remark_list(remarks_on(comparison, series)));

  if (series.versions.empty()) return html;

  const Tolerance& tolerance = comparison.tolerance;
  if (series.versions.size() > 1 && !leading_regions(series, 1).empty()) {
    if (tolerance.atol > 0 || tolerance.rtol == 0) {
      html.add("{}\n", difference_chart(series, Measure::absolute, tolerance.atol));
    }
    if (tolerance.rtol > 0) {
      html.add("{}\n", difference_chart(series, Measure::relative, tolerance.rtol));
    }
  }

  std::vector<analysis::RegionFindings> regions = reported_regions(series);
  sort_worst_first(regions);
  const analysis::VersionFindings* first = first_differing(series);
  const bool has_ranks = first != nullptr && first->ranks_a > 1;
  std::string when;
  if (first != nullptr && has_versions(series))
    when = fmt::format(" at version {}", first->version);
  if (first == nullptr && series.versions.size() > 1) when = " over all versions";
  return html.add("<h3>Regions{}</h3>\n{}{}", when, region_table(regions, has_ranks),
                  starting_places(regions, has_ranks));
}

}  // namespace

std::string diff_page(const Comparison& comparison) {
  const std::string tolerance = describe_tolerance(comparison.tolerance);
  std::vector<Remark> facts{{"A", comparison.a},
                            {"B", comparison.b},
                            {"Tolerance", tolerance.empty() ? "none" : tolerance}};
  std::ranges::move(closing_remarks(comparison), std::back_inserter(facts));
  Markup html;
  html.add(
      "<title>perdure diff {0} {1}: {2}</title>\n<body>\n"
      "<h1>perdure diff: <span class=\"{2}\">{2}</span></h1>\n{3}",
      comparison.a, comparison.b, name_of(comparison.findings.verdict), remark_list(facts));
  for (const analysis::SeriesFindings& series : comparison.findings.series) {
    html.add("<section>{}</section>\n", series_section(comparison, series));
  }
  return std::string(page_head) + html.text();
}

}  // namespace perdure::cli
