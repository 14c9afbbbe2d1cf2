#include <algorithm>

#include "base/text.hpp"
#include "compare/wording.hpp"
#include "output/table.hpp"

namespace perdure::cli::comparing {
namespace {

constexpr std::size_t most_printed_causes = 5;
constexpr std::size_t most_printed_items = 3;

void print_notes(const std::vector<Note>& notes) {
  fmt::print("\n");
  for (const Note& note : notes) fmt::print("{:<11}{}\n", note.topic + ':', printable(note.text));
}

void print_causes(const Report& report) {
  const std::vector<Cause>& causes = report.found.blame.causes;
  if (causes.empty()) return;
  Table table({{report.found.shift.is_real ? "CAUSE" : "SUSPECT"},
               {"TIME", Align::right},
               {"SHARE", Align::right},
               {"WHERE, AND EVIDENCE"}});
  for (const Cause& cause : std::span(causes).first(std::min(causes.size(), most_printed_causes))) {
    const double excess = cause.growth.excess;
    table.add({title_of(cause), excess > 0 ? signed_time_text(excess) : "",
               share_text(report, excess), place_of(report, cause)});
    table.add({"", "", "", evidence_for(report, cause)});
  }
  fmt::print("\n");
  table.print();
}

void print_rankings(const Report& report) {
  Table table({{"BY"}, {"TIME", Align::right}, {"SHARE", Align::right}, {"NAME"}});
  bool has_rows = false;
  for (const Ranking& ranking : rankings_of(report)) {
    for (std::size_t at = 0; at < std::min(ranking.items.size(), most_printed_items); ++at) {
      const Ranked& item = ranking.items[at];
      table.add({std::string(at == 0 ? ranking.singular : ""), signed_time_text(item.growth.excess),
                 share_text(report, item.growth.excess), ranking.name(report, item.id)});
      has_rows = true;
    }
  }
  if (!has_rows) return;
  fmt::print("\n");
  table.print();
}

void print_series(const SeriesTimes& series) {
  fmt::print("\nIn {}, {}\n", printable(series.name), outcome_of(series));
  Table table({{"VERSION", Align::right},
               {"RESULTS"},
               {"BASELINE", Align::right},
               {"COMPARED", Align::right},
               {"LAG", Align::right},
               {""}});
  for (const VersionTimes& version : telling_versions(series, 1)) {
    const auto cells = cells_of(version);
    std::vector<std::string> row(cells.begin(), cells.end());
    const bool results = version.version == series.results_part;
    const bool timing = version.version == series.timing_parts;
    if (results) row.emplace_back(timing ? "<- both part" : "<- results part");
    if (timing && !results) row.emplace_back("<- timing parts");
    table.add(std::move(row));
  }
  table.print();
}

}  // namespace

void print_as_text(const Report& report) {
  fmt::print("{}: {}\n", verdict_of(report), printable(headline_of(report)));
  print_notes(opening_notes(report));
  print_causes(report);
  if (report.found.shift.is_real) print_rankings(report);
  print_notes(closing_notes(report));
  if (report.series) std::ranges::for_each(*report.series, print_series);
}

}  // namespace perdure::cli::comparing
