#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"
#include "storage/store/series_status.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter max_age_option{"--max-age", Arity::optional,
                                   "Exit with 1 if a newest safe version is older, as in 2h",
                                   "TIME"};

struct Report {
  Level level = Level::none;
  std::optional<Duration> max_age;
  std::vector<SeriesStatus> series;
  std::optional<Event> last_error;  ///< For a store without any series.

  std::string_view verdict(const SeriesStatus& status) const {
    if (!status.newest_safe) return "none";
    return max_age && age_of(status.newest_safe->written) > *max_age ? "stale" : "ok";
  }

  bool is_ok() const {
    return !series.empty() &&
           std::ranges::all_of(series, [&](const auto& status) { return verdict(status) == "ok"; });
  }

  std::string_view level_of(const SeenWrite& safe) const {
    return name_of(safe.is_redundant ? Level::redundant : level);
  }
};

std::string describe_error(const Event& error) {
  return fmt::format("{} ago, on rank {}: {}", format_age(error.time), error.rank,
                     printable(error.message));
}

void print_status(const Report& report) {
  if (report.series.empty()) {
    fmt::print("no versions\n");
    if (report.last_error) fmt::print("last error, {}\n", describe_error(*report.last_error));
    return;
  }
  Table table({{"NAME"},
               {"STATUS"},
               {"SAFE VERSION", Align::right},
               {"LEVEL"},
               {"AGE", Align::right},
               {"BACKLOG"}});
  for (const SeriesStatus& status : report.series) {
    const auto& safe = status.newest_safe;
    table.add({to_string(status.series), std::string(report.verdict(status)),
               safe ? std::to_string(safe->write.version) : "-",
               std::string(safe ? report.level_of(*safe) : "-"),
               safe ? format_age(safe->written) : "-",
               status.backlog_versions == 0
                   ? "none"
                   : fmt::format("{}, {}", counted(status.backlog_versions, "version"),
                                 format_size(status.backlog_bytes))});
  }
  table.print();
  for (const SeriesStatus& status : report.series) {
    if (!status.last_error) continue;
    fmt::print("\nlast error of {}, {}\n{} version has completed since\n", to_string(status.series),
               describe_error(*status.last_error), status.recovered ? "a later" : "no later");
  }
}

Json error_json(const std::optional<Event>& error, bool recovered) {
  if (!error) return {};
  return Json::Object{{"time", format_time(error->time)},
                      {"rank", error->rank},
                      {"version", error->version},
                      {"message", error->message},
                      {"recovered", recovered}};
}

void print_status_json(const Report& report) {
  const auto to_json = [&](const SeriesStatus& status) {
    const auto& safe = status.newest_safe;
    return Json::Object{{"name", to_string(status.series)},
                        {"status", report.verdict(status)},
                        {"version", safe ? Json(safe->write.version) : Json()},
                        {"level", safe ? Json(report.level_of(*safe)) : Json()},
                        {"age_seconds", safe ? Json(to_seconds(age_of(safe->written))) : Json()},
                        {"backlog_versions", status.backlog_versions},
                        {"backlog_bytes", status.backlog_bytes},
                        {"last_error", error_json(status.last_error, status.recovered)}};
  };
  Json::Object document{{"ok", report.is_ok()}, {"series", json_array(report.series, to_json)}};
  if (report.series.empty())
    document.emplace_back("last_error", error_json(report.last_error, false));
  print_json(document);
}

Result<Exit> run_status(const Arguments& arguments) {
  Report report;
  if (arguments.has(max_age_option)) {
    PERDURE_ASSIGN(report.max_age, arguments.value(max_age_option, parse_duration));
  }
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const std::vector<Event> events, read_events(opened.store));
  PERDURE_ASSIGN(report.series, read_status(opened.store, opened.lowest(), events));
  report.level = opened.store.level(opened.lowest());
  for (const Event& event : events) {
    if (event.kind == "error") report.last_error = event;
  }
  if (arguments.has(series_filter)) {
    // To a monitor, a series that was never written is one without a safe version.
    PERDURE_ASSIGN(const Series only, parse_series_alone(arguments.text(series_filter)));
    std::erase_if(report.series, [&](const SeriesStatus& status) { return status.series != only; });
    if (report.series.empty()) report.series = {derive_status(only, {}, events, report.level)};
  }
  (arguments.has(json_flag) ? print_status_json : print_status)(report);
  return report.is_ok() ? Exit::success : Exit::negative;
}

}  // namespace

Verb status_verb() {
  return {"status", "Report the newest safe version, the backlog and the last error",
          with_store({series_filter, max_age_option}), run_status};
}

}  // namespace perdure::cli
