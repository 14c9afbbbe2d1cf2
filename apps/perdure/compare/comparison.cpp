#include "compare/comparison.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "storage/format/typing.hpp"

namespace perdure::cli {
namespace {

std::optional<double> upper_bound_of(const analysis::RegionFindings& region) {
  return region.is_measured ? region.max_abs : region.max_abs_at_most;
}

void merge_region(analysis::RegionFindings& all, const analysis::RegionFindings& one) {
  const auto bound = upper_bound_of(all);
  const auto other_bound = upper_bound_of(one);
  all.is_measured = all.is_measured && one.is_measured;
  all.max_abs_at_most.reset();
  if (!all.is_measured && bound && other_bound) all.max_abs_at_most = std::max(bound, other_bound);
  if (one.verdict > all.verdict || all.reason.empty()) all.reason = one.reason;
  all.verdict = std::max(all.verdict, one.verdict);
  all.max_abs = std::max(all.max_abs, one.max_abs);
  all.max_rel = std::max(all.max_rel, one.max_rel);
}

auto badness_of(const analysis::RegionFindings& region) {
  return std::pair(region.verdict, std::max(region.max_abs, region.max_abs_at_most.value_or(0)));
}

bool has_floats(const analysis::RegionFindings& region) {
  const ElementType type = parse_element_type(region.type).value_or(ElementType::opaque);
  return is_float(type) || is_complex(type);
}

}  // namespace

bool has_versions(const analysis::SeriesFindings& series) {
  return !series.a.name.empty() || !series.b.name.empty();
}

const analysis::VersionFindings* first_differing(const analysis::SeriesFindings& series) {
  const auto found = std::ranges::find(series.versions, analysis::Verdict::different,
                                       &analysis::VersionFindings::verdict);
  return found == series.versions.end() ? nullptr : &*found;
}

std::optional<std::uint64_t> first_version_of(const analysis::Findings& findings) {
  std::optional<std::uint64_t> first;
  for (const analysis::SeriesFindings& series : findings.series) {
    if (series.first_version && (!first || *series.first_version < *first)) {
      first = series.first_version;
    }
  }
  return first;
}

std::vector<analysis::RegionFindings> reported_regions(const analysis::SeriesFindings& series) {
  if (const auto* version = first_differing(series)) return version->regions;
  std::map<std::string_view, analysis::RegionFindings> merged;
  for (const analysis::VersionFindings& version : series.versions) {
    for (const analysis::RegionFindings& region : version.regions) {
      const auto [place, is_new] = merged.try_emplace(region.name, region);
      if (!is_new) merge_region(place->second, region);
    }
  }
  std::vector<analysis::RegionFindings> regions;
  regions.reserve(merged.size());
  for (auto& [name, region] : merged) regions.push_back(std::move(region));
  return regions;
}

void sort_worst_first(std::vector<analysis::RegionFindings>& regions) {
  std::ranges::stable_sort(regions, std::greater{}, badness_of);
}

std::vector<std::string> leading_regions(const analysis::SeriesFindings& series, std::size_t most) {
  // Whether it has floats; how early it parts; and its difference then, or else its largest.
  using Lead = std::tuple<bool, std::uint64_t, double>;
  std::map<std::string_view, Lead> leads;
  for (const analysis::VersionFindings& version : series.versions) {
    for (const analysis::RegionFindings& region : version.regions) {
      const auto [verdict, size] = badness_of(region);
      if (size == 0) continue;
      const bool parts = verdict == analysis::Verdict::different;
      Lead& lead = leads[region.name];
      lead = std::max(lead, Lead{has_floats(region), parts ? ~version.version : 0, size});
    }
  }
  std::vector<std::string> names;
  for (const auto& [name, lead] : leads) names.emplace_back(name);
  std::ranges::stable_sort(names, std::greater{},
                           [&](const std::string& name) { return leads.at(name); });
  names.resize(std::min(names.size(), most));
  return names;
}

bool is_identical(const analysis::RegionFindings& region) {
  return region.verdict == analysis::Verdict::same && upper_bound_of(region) == 0.0;
}

}  // namespace perdure::cli
