#include <algorithm>

#include "base/text.hpp"
#include "compare/diff_phrases.hpp"
#include "compare/diff_reports.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_text_rows = 12;
constexpr std::size_t most_sampled_regions = 3;
constexpr std::size_t most_text_samples = 3;

using RegionRows = std::span<const analysis::RegionFindings>;

void print_region_rows(RegionRows regions, bool has_ranks) {
  const bool has_reasons =
      !std::ranges::all_of(regions, &std::string::empty, &analysis::RegionFindings::reason);
  Table table({{"REGION"},
               {"TYPE"},
               {"VERDICT"},
               {"DIFFERING", Align::right},
               {"MAX ABS", Align::right},
               {"MAX REL", Align::right},
               {has_ranks ? "RANKS" : ""},
               {has_reasons ? "NOTE" : ""}});
  for (const analysis::RegionFindings& region : regions) {
    const RegionCells cells = cells_of(region);
    table.add({region.name, cells.type, std::string(name_of(region.verdict)), cells.differing,
               cells.max_abs, cells.max_rel, has_ranks ? cells.ranks : "", region.reason});
  }
  fmt::print("\n");
  table.print();
}

void print_samples(RegionRows regions, bool has_ranks) {
  Table table({{"FIRST AT"}, {"A"}, {"B"}, {has_ranks ? "RANK" : ""}});
  std::size_t sampled = 0;
  for (const analysis::RegionFindings& region : regions) {
    if (region.samples.empty() || sampled == most_sampled_regions) continue;
    ++sampled;
    for (std::size_t at = 0; at < std::min(region.samples.size(), most_text_samples); ++at) {
      const analysis::Sample& sample = region.samples[at];
      table.add({region.name + describe_cell(region, sample), sample.a.empty() ? "?" : sample.a,
                 sample.b.empty() ? "?" : sample.b, has_ranks ? std::to_string(sample.rank) : ""});
    }
  }
  if (sampled == 0) return;
  fmt::print("\n");
  table.print();
}

/// Returns whether there was anything to show.
bool print_regions_of(const analysis::SeriesFindings& series) {
  std::vector<analysis::RegionFindings> regions = reported_regions(series);
  const std::size_t identical = std::erase_if(regions, is_identical);
  if (regions.empty()) return false;
  sort_worst_first(regions);
  const RegionRows shown = RegionRows(regions).first(std::min(regions.size(), most_text_rows));
  const analysis::VersionFindings* first = first_differing(series);
  const bool has_ranks = first != nullptr && first->ranks_a > 1;
  print_region_rows(shown, has_ranks);

  std::vector<std::string> rest;
  if (regions.size() > shown.size()) {
    rest.push_back(counted(regions.size() - shown.size(), "more region") + ", which --json lists");
  }
  if (identical > 0) rest.push_back(counted(identical, "identical region"));
  if (!rest.empty()) fmt::print("and {}\n", joined(rest, ", and "));
  print_samples(shown, has_ranks);
  return true;
}

void print_remarks(const std::vector<Remark>& remarks) {
  for (const Remark& remark : remarks) {
    fmt::print("{:<11}{}\n", remark.topic + ':', printable(remark.text));
  }
}

}  // namespace

void print_diff_text(const Comparison& comparison) {
  const std::vector<analysis::SeriesFindings>& all = comparison.findings.series;
  for (const analysis::SeriesFindings& series : all) {
    const std::string title = title_of(series);
    fmt::print("{}: {}{}\n", series.versions.empty() ? "not compared" : name_of(series.verdict),
               title.empty() ? "" : "in " + title + ", ", describe_outcome(comparison, series));
    const bool has_tables = print_regions_of(series);
    const std::vector<Remark> remarks = remarks_on(comparison, series);
    if (has_tables && (!remarks.empty() || all.size() == 1)) fmt::print("\n");
    print_remarks(remarks);
    if (all.size() > 1) fmt::print("\n");
  }
  print_remarks(closing_remarks(comparison));
}

}  // namespace perdure::cli
