#include "analysis/variation/checkpoints.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace perdure::variation {

Result<CheckpointTimes> checkpoint_times(const Run& run) {
  const auto is_checkpoint = [&](TraceId id) {
    const Operation& operation = run.summary.operations[id];
    return operation.layer == Layer::perdure && operation.name == "checkpoint";
  };
  std::set<TraceId> savers;
  for (const EventTotal& total : run.summary.totals) {
    if (total.process != no_id && is_checkpoint(total.operation)) savers.insert(total.process);
  }
  CheckpointTimes times;
  for (const TraceId process : savers) {
    PERDURE_TRY(run.each_event(process, [&](const TraceEvent& event) {
      if (event.site == no_id || !is_checkpoint(event.operation)) return true;
      const std::string_view site = run.summary.sites[event.site];
      const std::size_t sign = site.rfind('@');
      if (sign == std::string_view::npos) return true;
      if (const auto version = whole_number<std::uint64_t>(site.substr(sign + 1))) {
        double& time = times[{std::string(site.substr(0, sign)), *version}];
        time = std::max(time, seconds_of(event.start_ns));
      }
      return true;
    }));
  }
  return times;
}

Result<double> seconds_in_perdure_itself(const Run& run, TraceId process) {
  double seconds = 0;
  std::map<std::int32_t, std::int64_t> inside_until_ns;  // By thread.
  PERDURE_TRY(run.each_event(process, [&](const TraceEvent& event) {
    const Operation& operation = run.summary.operations[event.operation];
    std::int64_t& until_ns = inside_until_ns[event.thread];
    if (event.start_ns >= until_ns && is_perdure_call(operation)) {
      seconds += seconds_of(event.busy_ns);
      until_ns = event.end_ns;
    } else if (event.end_ns <= until_ns && (operation.layer == Layer::mpi || event.file != no_id)) {
      seconds -= seconds_of(event.busy_ns);
    }
    return true;
  }));
  return std::max(seconds, 0.0);
}

}  // namespace perdure::variation
