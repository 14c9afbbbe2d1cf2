#include <cmath>

#include "analysis/compare/growth.hpp"
#include "compare/diff_reports.hpp"
#include "output/json.hpp"

namespace perdure::cli {
namespace {

/// JSON has no number for it. JavaScript's Number and Python's float both read this spelling.
Json figure_json(double value) { return std::isinf(value) ? Json("Infinity") : Json(value); }

Json series_name_json(const Series& series) {
  return series.name.empty() ? Json() : Json(to_string(series));
}

Json::Object figures_json(const analysis::RegionFindings& region) {
  const bool is_counted = region.is_measured || region.verdict == analysis::Verdict::same;
  Json::Object fields{{"name", region.name},
                      {"verdict", name_of(region.verdict)},
                      {"differing", is_counted ? Json(region.differing) : Json()},
                      {"max_abs", region.is_measured ? figure_json(region.max_abs) : Json()},
                      {"max_rel", region.is_measured ? figure_json(region.max_rel) : Json()},
                      {"measured", region.is_measured}};
  if (!region.is_measured) {
    const auto most = region.max_abs_at_most;
    fields.emplace_back("differing_at_least", region.differing);
    fields.emplace_back("max_abs_at_least", figure_json(region.max_abs));
    fields.emplace_back("max_abs_at_most", most ? figure_json(*most) : Json());
  }
  if (!region.reason.empty()) fields.emplace_back("reason", region.reason);
  return fields;
}

Json::Object details_json(const analysis::SeriesFindings& series,
                          const analysis::RegionFindings& region) {
  const auto sample_json = [&](const analysis::Sample& sample) {
    const bool has_id = region.is_matched_by_id && !sample.cell.empty();
    Json::Object fields{{"index", json_array(std::span(sample.cell).subspan(has_id ? 1 : 0))},
                        {"rank", sample.rank},
                        {"a", sample.a.empty() ? Json() : Json(sample.a)},
                        {"b", sample.b.empty() ? Json() : Json(sample.b)}};
    if (has_id) {
      const std::uint64_t id = sample.cell.front();
      fields.emplace(fields.begin(), "id",
                     sample.has_negative_id ? Json(static_cast<std::int64_t>(id)) : Json(id));
    }
    return fields;
  };
  Json::Object fields = figures_json(region);
  fields.emplace_back("series", series_name_json(series.a.name.empty() ? series.b : series.a));
  fields.emplace_back("type", region.type);
  fields.emplace_back("shape", json_array(region.shape));
  fields.emplace_back("values", region.values);
  fields.emplace_back("ranks", json_array(region.ranks));
  fields.emplace_back("samples", json_array(region.samples, sample_json));
  return fields;
}

Json::Object version_findings_json(const analysis::VersionFindings& version) {
  Json::Array regions;
  for (const analysis::RegionFindings& region : version.regions) {
    if (!is_identical(region)) regions.emplace_back(figures_json(region));
  }
  return {{"version", version.version},
          {"verdict", name_of(version.verdict)},
          {"ranks_a", version.ranks_a},
          {"ranks_b", version.ranks_b},
          {"regions", std::move(regions)}};
}

Json growth_json(const Comparison& comparison, const analysis::SeriesFindings& series) {
  const std::vector<std::string> leader = leading_regions(series, 1);
  if (comparison.quick || leader.empty()) return {};
  const analysis::Growth growth = judge_growth(growth_points(series, leader.front()));
  Json jump;
  if (growth.jump) {
    jump = Json::Object{{"version", growth.jump->version},
                        {"from", growth.jump->from},
                        {"to", figure_json(growth.jump->to)},
                        {"factor", figure_json(growth.jump->factor())}};
  }
  Json::Object fields{{"region", leader.front()}, {"jump", jump}, {"trend", name_of(growth.trend)}};
  if (growth.trend <= analysis::Trend::none) return fields;
  fields.emplace_back("first_version", growth.first_version);
  fields.emplace_back("last_version", growth.last_version);
  fields.emplace_back("from_bounds", growth.is_rough);
  if (growth.trend == analysis::Trend::linear) {
    fields.emplace_back("per_version", growth.per_version);
  } else if (growth.versions_per_tenfold > 0) {
    fields.emplace_back("versions_per_tenfold", growth.versions_per_tenfold);
    fields.emplace_back("levels_off", growth.levels_off);
  }
  return fields;
}

}  // namespace

void print_diff_json(const Comparison& comparison) {
  const analysis::Findings& findings = comparison.findings;
  Json::Array regions;
  Json::Array all_series;
  for (const analysis::SeriesFindings& series : findings.series) {
    for (const analysis::RegionFindings& region : reported_regions(series)) {
      regions.emplace_back(details_json(series, region));
    }
    all_series.emplace_back(
        Json::Object{{"a", series_name_json(series.a)},
                     {"b", series_name_json(series.b)},
                     {"verdict", series.versions.empty() ? Json() : Json(name_of(series.verdict))},
                     {"first_version", series.first_version},
                     {"growth", growth_json(comparison, series)},
                     {"only_in_a", json_array(series.only_in_a)},
                     {"only_in_b", json_array(series.only_in_b)},
                     {"versions", json_array(series.versions, version_findings_json)}});
  }
  print_json({{"verdict", name_of(findings.verdict)},
              {"first_version", first_version_of(findings)},
              {"atol", comparison.tolerance.atol},
              {"rtol", comparison.tolerance.rtol},
              {"bytes_read", comparison.bytes_read},
              {"bytes_compared", findings.bytes_compared},
              {"regions", std::move(regions)},
              {"series", std::move(all_series)},
              {"only_in_a", json_array(findings.only_in_a, series_name_json)},
              {"only_in_b", json_array(findings.only_in_b, series_name_json)}});
}

}  // namespace perdure::cli
