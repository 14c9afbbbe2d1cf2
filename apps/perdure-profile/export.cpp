// perdure profile export

#include <algorithm>
#include <filesystem>
#include <map>

#include "actions.hpp"
#include "analysis/traces/chrome_writer.hpp"
#include "analysis/traces/placed_total.hpp"
#include "answers.hpp"
#include "base/draft_file.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter exported_run{"RUN", Arity::required,
                                 "A recording, a Darshan log, or a Chrome or DFTracer trace"};
constexpr Parameter timeline_file{"-o,--output", Arity::required, "The JSON file to write", "FILE"};
constexpr Parameter timeline_force{"--force", Arity::flag,
                                   "Replace FILE even if it is not an earlier export"};

struct ExportCounts {
  std::uint64_t events = 0;
  std::uint64_t totals = 0;
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
};

/// One process's totals, by operation and file.
using TotalsByCall = std::map<std::pair<TraceId, TraceId>, EventTotal>;

std::map<TraceId, TotalsByCall> totals_over_phases(const std::vector<EventTotal>& totals) {
  std::map<TraceId, TotalsByCall> by_process;
  for (const EventTotal& total : totals) {
    const auto [place, added] =
        by_process[total.process].try_emplace({total.operation, total.file}, total);
    if (added) continue;
    EventTotal& sum = place->second;
    sum.calls += total.calls;
    sum.bytes += total.bytes;
    sum.busy_ns += total.busy_ns;
    sum.first_ns = std::min(sum.first_ns, total.first_ns);
    sum.last_ns = std::max(sum.last_ns, total.last_ns);
    sum.extent = std::max(sum.extent, total.extent);
  }
  return by_process;
}

/// Takes from `totals` what the timeline accounts for.
Status export_timeline(Profile& profile, TraceId process, TotalsByCall& totals,
                       ChromeWriter& writer, ExportCounts& counts) {
  Status written;
  PERDURE_TRY(profile.each_event(process, [&](const TraceEvent& event) {
    if (event.use == TraceEvent::Use::both) {
      EventTotal& total = totals[{event.operation, event.file}];
      total.calls -= event.calls;
      total.bytes -= event.bytes;
      total.busy_ns -= event.busy_ns;
    }
    ++counts.events;
    written = writer.add(event);
    return written.ok();
  }));
  PERDURE_TRY(written);
  PERDURE_ASSIGN(const auto samples, profile.samples(process));
  for (const UsageSample& sample : samples) PERDURE_TRY(writer.add(sample));
  counts.samples += samples.size();
  return {};
}

Status export_totals(const TotalsByCall& totals, ChromeWriter& writer, ExportCounts& counts) {
  std::vector<EventTotal> left;
  for (const auto& [call, total] : totals) {
    if (total.calls > 0 || total.bytes > 0 || total.busy_ns > 0) left.push_back(total);
  }
  std::stable_sort(left.begin(), left.end(), [](const EventTotal& a, const EventTotal& b) {
    return a.first_ns < b.first_ns;
  });
  for (const EventTotal& total : left) {
    const TraceEvent event{.start_ns = total.first_ns,
                           .end_ns = total.last_ns,
                           .busy_ns = total.busy_ns,
                           .calls = total.calls,
                           .bytes = total.bytes,
                           .operation = total.operation,
                           .file = total.file,
                           .use = TraceEvent::Use::totals_only};
    PERDURE_TRY(add_placed_total(writer, event, total.extent));
  }
  counts.totals += left.size();
  return {};
}

Status export_processes(Profile& profile, const RunSummary& run, ChromeWriter& writer,
                        ExportCounts& counts) {
  ProgressBar progress("Exporting");
  std::map<TraceId, TotalsByCall> totals = totals_over_phases(run.totals);
  for (std::size_t index = 0; index < run.processes.size(); ++index) {
    const auto process = static_cast<TraceId>(index);
    progress.show(share_of(index, run.processes.size()));
    writer.start_process(&run.processes[index]);
    PERDURE_TRY(export_timeline(profile, process, totals[process], writer, counts));
    PERDURE_TRY(export_totals(totals[process], writer, counts));
  }
  if (!totals.contains(no_id)) return {};
  writer.start_process(nullptr);
  return export_totals(totals[no_id], writer, counts);
}

bool is_earlier_export(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string head(export_magic.size(), '\0');
  const auto file = real_file_system().open(path);
  return file.ok() && (*file)->read_at(0, std::as_writable_bytes(std::span(head))).ok() &&
         head == export_magic;
}

Result<ExportCounts> export_run(Profile& profile, const std::string& path, bool force) {
  PERDURE_ASSIGN(const RunSummary run, profile.summary());
  DraftFile file(path, force || is_earlier_export(path));
  PERDURE_TRY(file.create());
  ExportCounts counts;
  ChromeWriter writer(run.facts, {run.operations, run.files, run.sites},
                      [&](std::string_view text) -> Status {
                        if (was_interrupted()) return Error{ErrorKind::io, "interrupted"};
                        PERDURE_TRY(file.write(counts.bytes, text));
                        counts.bytes += text.size();
                        return {};
                      });
  for (const std::string& warning : run.warnings) writer.warn(warning);
  PERDURE_TRY(export_processes(profile, run, writer, counts));
  PERDURE_TRY(writer.finish());
  PERDURE_TRY(file.publish());
  return counts;
}

Status check_export_path(const std::string& path, const std::string& run) {
  std::error_code ignored;
  if (std::filesystem::equivalent(path, run, ignored)) {
    return make_error(ErrorKind::invalid_argument, "{} is the run itself; give -o another name",
                      path);
  }
  if (path.ends_with(".gz")) {
    return make_error(ErrorKind::invalid_argument,
                      "an export is plain JSON; write {} and then gzip it",
                      path.substr(0, path.size() - 3));
  }
  return {};
}

Result<Exit> export_profile(const Arguments& arguments) {
  const std::string path = arguments.text(timeline_file);
  PERDURE_TRY(check_export_path(path, arguments.text(exported_run)));
  PERDURE_ASSIGN(Profile profile, open_and_warn(arguments.text(exported_run)));
  defer_interruptions();
  const Result<ExportCounts> counts = export_run(profile, path, arguments.has(timeline_force));
  die_if_interrupted();
  PERDURE_TRY(counts);

  if (arguments.has(json_flag)) {
    print_json({{"file", path},
                {"bytes", counts->bytes},
                {"events", counts->events},
                {"totals", counts->totals},
                {"samples", counts->samples}});
    return Exit::success;
  }
  std::vector<std::string> parts{counted(counts->events, "event")};
  if (counts->totals > 0) parts.push_back(counted(counts->totals, "total"));
  if (counts->samples > 0) parts.push_back(counted(counts->samples, "sample"));
  fmt::print("Wrote {} ({}): {}. Open it at https://ui.perfetto.dev\n", path,
             format_size(counts->bytes), joined(parts));
  return Exit::success;
}

}  // namespace

Verb export_action() {
  return {"export",
          "Write a run's timeline for Perfetto",
          {exported_run, timeline_file, timeline_force, json_flag},
          export_profile};
}

}  // namespace perdure::cli
