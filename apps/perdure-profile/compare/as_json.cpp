#include <array>

#include "compare/wording.hpp"
#include "output/json.hpp"

namespace perdure::cli::comparing {
namespace {

Json rank_json(std::int32_t rank) {
  return rank < 0 ? Json() : Json(static_cast<std::uint32_t>(rank));
}

Json name_json(const std::vector<std::string>& names, TraceId id) {
  return id == no_id ? Json() : Json(names[id]);
}

Json operation_json(const Report& report, TraceId id) {
  return id == no_id ? Json() : Json(operation_name(report, id));
}

Json change_json(const Change& change) {
  return Json::Object{{"faster", change.fast}, {"slower", change.slow}};
}

void add_growth(Json::Object& fields, const Report& report, const Growth& growth) {
  Json::Array ranks;
  Json::Array processes;
  for (const TraceId id : growth.roles) {
    const Role& role = report.found.matching.roles[id];
    processes.emplace_back(role.name);
    if (role.rank >= 0) ranks.push_back(rank_json(role.rank));
  }
  fields.insert(fields.end(), {{"seconds", growth.excess},
                               {"ranks", std::move(ranks)},
                               {"processes", std::move(processes)},
                               {"by_run", json_array(growth.seconds)}});
}

Json cause_json(const Report& report, const Cause& cause) {
  Json::Object fields{{"kind", name_of(cause.kind)}};
  add_growth(fields, report, cause.growth);
  const auto file_json = [&](TraceId file) { return file_name(report, file); };
  fields.insert(fields.end(), {{"files", json_array(cause.files, file_json)},
                               {"operation", operation_json(report, cause.operation)},
                               {"phase", operation_json(report, cause.phase)},
                               {"evidence", evidence_for(report, cause)}});
  if (cause.kind == CauseKind::message_race || cause.kind == CauseKind::unrecorded) return fields;
  fields.insert(fields.end(), {{"calls", change_json(cause.growth.calls)},
                               {"bytes", change_json(cause.growth.bytes)},
                               {"cpu_seconds", change_json(cause.cpu)},
                               {"runnable_seconds", change_json(cause.runnable)},
                               {"device_bytes_read", change_json(cause.device_bytes)}});
  return fields;
}

Json step_json(const Report& report, const Run& run, const std::optional<Step>& step) {
  if (!step) return {};
  return Json::Object{{"run", run.name},
                      {"time", step->start},
                      {"operation", operation_json(report, step->operation)},
                      {"file", name_json(run.summary.files, step->own_file)},
                      {"site", name_json(run.summary.sites, step->own_site)},
                      {"sender", rank_json(step->sender)}};
}

Json divergence_json(const Report& report, const std::optional<Divergence>& divergence) {
  if (!divergence) return {};
  const Role& role = report.found.matching.roles[divergence->role];
  return Json::Object{{"kind", divergence->is_race ? "message_race" : "calls"},
                      {"process", role.name},
                      {"rank", rank_json(role.rank)},
                      {"calls_before", static_cast<std::uint64_t>(divergence->fork.calls_before)},
                      {"usual", divergence->is_usual},
                      {"baseline", step_json(report, report.baseline(), divergence->fork.baseline)},
                      {"compared", step_json(report, report.other(), divergence->fork.other)}};
}

Json parting_json(const Report& report) {
  const Pace& pace = report.found.pace;
  if (!pace.parting) return {};
  return Json::Object{{"process", report.found.matching.roles[pace.role].name},
                      {"baseline_time", pace.parting->at.baseline},
                      {"compared_time", pace.parting->at.other},
                      {"after", step_json(report, report.other(), pace.parting->after)}};
}

Json series_json(const SeriesTimes& series) {
  const auto version_json = [](const VersionTimes& one) {
    return Json::Object{{"version", one.version},
                        {"verdict", one.verdict.empty() ? Json() : Json(one.verdict)},
                        {"baseline_time", one.reached ? Json(one.reached->baseline) : Json()},
                        {"compared_time", one.reached ? Json(one.reached->other) : Json()}};
  };
  return Json::Object{{"name", series.name},
                      {"results_part", series.results_part},
                      {"timing_parts", series.timing_parts},
                      {"versions", json_array(series.versions, version_json)}};
}

Json::Array runs_json(const Report& report) {
  Json::Array runs;
  for (std::size_t run = 0; run < report.runs.size(); ++run) {
    runs.emplace_back(Json::Object{{"name", report.runs[run].name},
                                   {"side", report.is_baseline(run) ? "baseline" : "compared"},
                                   {"seconds", report.found.lengths[run]},
                                   {"warnings", json_array(report.runs[run].summary.warnings)}});
  }
  return runs;
}

}  // namespace

void print_as_json(const Report& report) {
  const Variation& found = report.found;
  constexpr std::array sources{"assumed", "within_runs", "between_runs"};
  Json::Object document{
      {"verdict", verdict_of(report)},
      {"baseline_seconds", found.shift.baseline},
      {"compared_seconds", found.shift.others},
      {"noise", Json::Object{{"limit", found.shift.limit},
                             {"deviation", found.shift.deviation},
                             {"source", sources.at(static_cast<std::size_t>(found.shift.source))}}},
      {"runs", runs_json(report)},
      {"causes", json_array(found.blame.causes,
                            [&](const Cause& cause) { return cause_json(report, cause); })}};
  for (const Ranking& ranking : rankings_of(report)) {
    document.emplace_back(ranking.plural, json_array(ranking.items, [&](const Ranked& item) {
                            Json::Object fields{{"name", ranking.name(report, item.id)}};
                            add_growth(fields, report, item.growth);
                            return fields;
                          }));
  }
  Json::Object waiting;
  add_growth(waiting, report, found.blame.waiting);
  document.insert(document.end(),
                  {{"waiting", std::move(waiting)},
                   {"order_compared", found.has_timelines},
                   {"first_divergence", divergence_json(report, found.first_divergence)},
                   {"first_race", divergence_json(report, found.first_race)},
                   {"timing_parts", parting_json(report)},
                   {"series", report.series ? json_array(*report.series, series_json) : Json()}});
  print_json(document);
}

}  // namespace perdure::cli::comparing
