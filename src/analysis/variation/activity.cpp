#include "analysis/variation/activity.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/variation/matching.hpp"

namespace perdure::variation {
namespace {

std::optional<Activity> activity_of(const TraceEvent& event, const RunSummary& summary) {
  const Operation& operation = summary.operations[event.operation];
  if (operation.layer == Layer::mpi) return Activity::mpi;
  if (operation.layer == Layer::perdure) {
    return is_perdure_call(operation) ? std::optional(Activity::checkpoints) : std::nullopt;
  }
  if (event.file == no_id || is_channel(summary.files[event.file])) return std::nullopt;
  if (operation.effect == Effect::read) return Activity::reading;
  const bool writes = operation.effect == Effect::write || operation.effect == Effect::sync;
  return writes ? Activity::writing : Activity::other_io;
}

/// Evenly over the time from `start` to `end`.
void spread(Lane& lane, double slice, Activity activity, double start, double end, double seconds) {
  if (!(end > start) || seconds <= 0) return;
  const auto count = static_cast<double>(lane.slices.size());
  const double from = std::clamp(start / slice, 0.0, count);
  const double to = std::clamp(end / slice, 0.0, count);
  for (auto at = static_cast<std::size_t>(from); static_cast<double>(at) < to; ++at) {
    const auto left = static_cast<double>(at);
    lane.slices[at][static_cast<std::size_t>(activity)] +=
        (std::min(to, left + 1) - std::max(from, left)) * seconds / (end - start);
  }
}

}  // namespace

Result<Lane> lane_of(const Run& run, TraceId process, double length, std::size_t slices) {
  Lane lane{.start = INFINITY};
  lane.slices.resize(slices);
  const double slice = length / static_cast<double>(slices);
  const auto add = [&](std::optional<Activity> activity, double start, double end, double seconds) {
    lane.start = std::min(lane.start, start);
    lane.end = std::max(lane.end, end);
    if (activity && slice > 0) spread(lane, slice, *activity, start, end, seconds);
  };
  PERDURE_TRY(run.each_event(process, [&](const TraceEvent& event) {
    add(activity_of(event, run.summary), seconds_of(event.start_ns), seconds_of(event.end_ns),
        seconds_of(event.busy_ns));
    return true;
  }));
  PERDURE_ASSIGN(const std::vector<UsageSample> samples, run.samples(process));
  for (std::size_t at = 1; at < samples.size(); ++at) {
    add(Activity::queueing, seconds_of(samples[at - 1].time_ns), seconds_of(samples[at].time_ns),
        seconds_of(samples[at].runnable_ns) - seconds_of(samples[at - 1].runnable_ns));
  }
  lane.start = std::min(lane.start, lane.end);

  // Calls nest and threads overlap. What comes first in Activity keeps its share.
  for (auto& shares : lane.slices) {
    double room = 1;
    for (double& share : shares) room -= share = std::min(share, room);
  }
  return lane;
}

}  // namespace perdure::variation
