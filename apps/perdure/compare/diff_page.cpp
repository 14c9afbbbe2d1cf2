#include <algorithm>

#include "compare/diff_figures.hpp"
#include "compare/diff_phrases.hpp"
#include "compare/diff_reports.hpp"
#include "output/phrases.hpp"
#include "output/report_page.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_page_rows = 200;
constexpr std::size_t most_page_maps = 6;

constexpr std::string_view diff_style = R"(.dotted { stroke-dasharray: 1 5 }
.bound { fill: var(--page); stroke: currentColor; stroke-width: 1.5 }
.maps { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr));
  gap: 20px 32px }
.map svg { max-width: 420px; color: var(--different); shape-rendering: crispEdges }
.shade0 { opacity: .4 } .shade1 { opacity: .6 } .shade2 { opacity: .8 }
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
  return report_page(diff_style, html);
}

}  // namespace perdure::cli
