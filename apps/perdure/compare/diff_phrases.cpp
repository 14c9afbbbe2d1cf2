#include "compare/diff_phrases.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/compare/growth.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

/// "2.5e-07" becomes "2.5e-7", and "1e+06" becomes "1e6".
std::string with_short_exponent(const std::string& text) {
  const std::size_t mark = text.find('e');
  if (mark == std::string::npos) return text;
  return fmt::format("{}e{}", text.substr(0, mark), std::stoi(text.substr(mark + 1)));
}

std::string describe_trend(const analysis::Growth& growth) {
  const std::string span =
      fmt::format("from version {} to {}", growth.first_version, growth.last_version);
  const std::string least = format_figure(growth.least);
  const std::string most = format_figure(growth.most);
  const double period = growth.versions_per_tenfold;
  const std::string tenfold =
      fmt::format("tenfold every {:.{}f} versions", period, period < 10 ? 1 : 0);
  switch (growth.trend) {
    case analysis::Trend::exponential:
      return fmt::format("grows steadily, {}, {}{}", tenfold, span,
                         growth.levels_off ? ", and then levels off near " + most : "");
    case analysis::Trend::linear:
      return fmt::format("grows steadily and linearly, by {} a version, {}",
                         format_figure(growth.per_version), span);
    case analysis::Trend::shrinking:
      return fmt::format("shrinks {}, {}", tenfold, span);
    case analysis::Trend::flat:
      if (growth.is_rough) return fmt::format("stays below {} {}", most, span);
      if (least == most) return fmt::format("stays flat at {} {}", most, span);
      return fmt::format("stays flat, between {} and {}, {}", least, most, span);
    case analysis::Trend::uneven:
      return fmt::format("varies between {} and {} {}, with no steady trend", least, most, span);
    default:
      return "";
  }
}

std::string describe_jump(const analysis::Jump& jump) {
  const std::string from = jump.from == 0 ? "nothing" : format_figure(jump.from);
  if (std::isinf(jump.to)) {
    return fmt::format("jumps at version {}, from {} to a NaN or an infinity", jump.version, from);
  }
  return fmt::format("jumps at version {}, from {} to {}{}", jump.version, from,
                     format_figure(jump.to),
                     jump.from == 0 ? "" : ", by a factor of " + format_figure(jump.factor()));
}

std::string describe_growth(const analysis::SeriesFindings& series, const std::string& region) {
  const analysis::Growth growth = judge_growth(growth_points(series, region));
  std::vector<std::string> clauses;
  if (growth.trend > analysis::Trend::none) clauses.push_back(describe_trend(growth));
  if (growth.jump) {
    const bool comes_first = clauses.empty() || growth.jump->version <= growth.first_version;
    clauses.insert(comes_first ? clauses.begin() : clauses.end(), describe_jump(*growth.jump));
  }
  if (clauses.empty()) return "too few versions have a difference of known size to tell";
  return fmt::format("{}the difference in {} {}", growth.is_rough ? "going by fingerprints, " : "",
                     region, joined(clauses, "; it "));
}

/// "versions 10 to 40, 60". A run covers the versions that were compared.
std::string versions_that_are(const analysis::SeriesFindings& series, analysis::Verdict verdict) {
  std::vector<std::string> runs;
  std::size_t count = 0;
  const auto& all = series.versions;
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (all[at].verdict != verdict) continue;
    const std::size_t first = at;
    while (at + 1 < all.size() && all[at + 1].verdict == verdict) ++at;
    count += at - first + 1;
    runs.push_back(first == at ? std::to_string(all[at].version)
                               : fmt::format("{} to {}", all[first].version, all[at].version));
  }
  return runs.empty() ? "" : fmt::format("{}: {}", counted(count, "version"), first_few(runs));
}

std::string list_versions(const std::vector<std::uint64_t>& versions) {
  std::vector<std::string> numbers;
  numbers.reserve(versions.size());
  for (const std::uint64_t version : versions) numbers.push_back(std::to_string(version));
  return versions.empty()
             ? ""
             : fmt::format("{}: {}", counted(versions.size(), "version"), first_few(numbers));
}

std::string list_series_names(const std::vector<Series>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Series& series : all) names.push_back(to_string(series));
  return names.empty() ? "" : "the series " + first_few(names);
}

std::string advice_on_undecided(const analysis::SeriesFindings& series) {
  for (const analysis::VersionFindings& version : series.versions) {
    for (const analysis::RegionFindings& region : version.regions) {
      if (region.verdict != analysis::Verdict::undecided) continue;
      const std::string where =
          has_versions(series) ? fmt::format(" at version {}", version.version) : "";
      const bool is_foreign = region.values == 0;
      return fmt::format("for {}{}, {}. {}", region.name, where, region.reason,
                         is_foreign ? "Choose the other regions with --region"
                                    : "Put the data back, or try the tolerance that the "
                                      "fingerprints were taken at, or a wider one");
    }
  }
  return "";
}

std::string describe_bound(double least, std::optional<double> most) {
  if (std::isinf(least)) return format_figure(least);
  if (!most) return least > 0 ? ">= " + format_figure(least) : "?";
  if (least == 0) return "<= " + format_figure(*most);
  return fmt::format("{} to {}", format_figure(least), format_figure(*most));
}

std::vector<Remark> without_empty(std::vector<Remark> remarks) {
  std::erase_if(remarks, [](const Remark& remark) { return remark.text.empty(); });
  return remarks;
}

}  // namespace

std::string format_figure(double value) {
  if (value == 0 || value >= 0.01) return with_short_exponent(fmt::format("{:.3g}", value));
  std::string text = with_short_exponent(fmt::format("{:.2e}", value));
  const std::size_t mark = text.find('e');
  const std::size_t last = text.find_last_not_of("0.", mark - 1);
  return text.erase(last + 1, mark - last - 1);
}

std::string describe_tolerance(const Tolerance& tolerance) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : {std::pair("atol", tolerance.atol), {"rtol", tolerance.rtol}}) {
    if (value > 0) parts.push_back(name + (' ' + with_short_exponent(fmt::format("{}", value))));
  }
  return joined(parts, " and ");
}

std::string title_of(const analysis::SeriesFindings& series) {
  if (!has_versions(series)) return "";
  if (series.a == series.b || series.b.name.empty()) return to_string(series.a);
  if (series.a.name.empty()) return to_string(series.b);
  return fmt::format("{} against {}", to_string(series.a), to_string(series.b));
}

std::string describe_outcome(const Comparison& comparison, const analysis::SeriesFindings& series) {
  if (series.versions.empty()) return "no version is on both sides";
  const std::string tolerance = describe_tolerance(comparison.tolerance);
  const std::string within = tolerance.empty() ? "exactly" : "within " + tolerance;
  const bool is_one = series.versions.size() == 1;
  const std::string at = has_versions(series) && is_one
                             ? fmt::format(" at version {}", series.versions[0].version)
                             : "";
  if (series.verdict == analysis::Verdict::undecided) {
    return fmt::format("nothing is proved to differ, but not all is proved to agree {}{}", within,
                       at);
  }
  if (series.verdict == analysis::Verdict::same) {
    return is_one ? fmt::format("all regions agree {}{}", within, at)
                  : fmt::format("all {} versions agree {}", series.versions.size(), within);
  }
  const std::string beyond = tolerance.empty() ? "" : " beyond " + tolerance;
  const analysis::VersionFindings* first = first_differing(series);
  if (first == nullptr || !has_versions(series)) return "the arrays differ" + beyond;
  const bool is_certain = std::all_of(series.versions.data(), first, [](const auto& version) {
    return version.verdict == analysis::Verdict::same;
  });
  return fmt::format("the first difference{} is at version {}{}", beyond, first->version,
                     is_certain ? "" : ", or at an undecided one before it");
}

RegionCells cells_of(const analysis::RegionFindings& region) {
  RegionCells cells{.type = region.type, .ranks = "-"};
  std::vector<std::string> extents;
  for (const std::uint64_t extent : region.shape) extents.push_back(std::to_string(extent));
  if (!extents.empty()) cells.type += '[' + joined(extents) + ']';
  if (!region.ranks.empty()) {
    cells.ranks = describe_ranks(region.ranks);
    cells.ranks.erase(0, cells.ranks.find(' ') + 1);
  }
  cells.differing = fmt::format("{} of {}", region.differing, region.values);
  if (!region.is_measured && region.verdict != analysis::Verdict::same) {
    cells.differing = region.differing > 0 ? ">= " + cells.differing : "?";
  }
  cells.max_abs = region.is_measured ? format_figure(region.max_abs)
                                     : describe_bound(region.max_abs, region.max_abs_at_most);
  cells.max_rel =
      region.is_measured ? format_figure(region.max_rel) : describe_bound(region.max_rel, {});
  return cells;
}

std::string describe_cell(const analysis::RegionFindings& region, const analysis::Sample& sample) {
  std::vector<std::string> indices;
  for (const std::uint64_t index : sample.cell) indices.push_back(std::to_string(index));
  if (indices.empty()) return "";
  if (sample.has_negative_id)
    indices[0] = std::to_string(static_cast<std::int64_t>(sample.cell[0]));
  return fmt::format("[{}{}]", region.is_matched_by_id ? "id " : "", joined(indices));
}

std::vector<Remark> remarks_on(const Comparison& comparison,
                               const analysis::SeriesFindings& series) {
  std::vector<Remark> remarks;
  if (series.versions.size() > 1) {
    const std::vector<std::string> leader = leading_regions(series, 1);
    if (!comparison.quick && !leader.empty()) {
      remarks.push_back({"Growth", describe_growth(series, leader.front())});
    }
    if (series.verdict != analysis::Verdict::same) {
      remarks.push_back({"Same", versions_that_are(series, analysis::Verdict::same)});
      remarks.push_back({"Undecided", versions_that_are(series, analysis::Verdict::undecided)});
      remarks.push_back({"Different", versions_that_are(series, analysis::Verdict::different)});
    }
  }
  remarks.push_back({"Only in A", list_versions(series.only_in_a)});
  remarks.push_back({"Only in B", list_versions(series.only_in_b)});
  remarks.push_back({"To decide", advice_on_undecided(series)});
  return without_empty(std::move(remarks));
}

std::vector<Remark> closing_remarks(const Comparison& comparison) {
  const analysis::Findings& findings = comparison.findings;
  const bool stopped = comparison.quick && findings.verdict == analysis::Verdict::different;
  return without_empty(
      {{"Only in A", list_series_names(findings.only_in_a)},
       {"Only in B", list_series_names(findings.only_in_b)},
       {"Read", fmt::format("{}, to compare {}{}", format_size(comparison.bytes_read),
                            format_size(findings.bytes_compared),
                            stopped ? "; --quick stops at the first difference" : "")}});
}

}  // namespace perdure::cli
