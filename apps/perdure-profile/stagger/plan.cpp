#include "stagger/plan.hpp"

#include <map>

#include "analysis/stagger/demand.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace perdure::cli {
namespace {

/// With fewer cells in its cache, the model can't tell well whether data fits.
constexpr double fewest_cache_cells = 16;

Status count_files(const std::string& path, stagger::FileCensus& census) {
  PERDURE_ASSIGN(Profile profile, Profile::open(path));
  PERDURE_ASSIGN(const RunSummary run, profile.summary());
  for (const std::string& warning : run.warnings)
    warn(fmt::format("{}: {}", printable(path), warning));
  census.add(run);
  return {};
}

Result<stagger::Demand> read_demand(const std::string& path, stagger::CellMap& cells,
                                    double bytes_per_second) {
  PERDURE_ASSIGN(Profile profile, Profile::open(path));
  PERDURE_ASSIGN(const RunSummary run, profile.summary());
  const auto timeline = [&](TraceId id, const auto& visit) {
    return profile.each_event(id, visit);
  };
  return stagger::demand_of(run, timeline, cells, bytes_per_second);
}

}  // namespace

Result<stagger::Workload> load_workload(const PlanRequest& request) {
  // Each profile is opened twice, so that only one summary is in memory at a time.
  stagger::FileCensus census;
  std::map<std::string, double> moved_bytes;
  for (const PlanRequest::Source& source : request.profiles) {
    const auto [entry, is_new] = moved_bytes.try_emplace(source.path);
    const double before = census.moved_bytes;
    if (is_new) {
      const Status counted = count_files(source.path, census);
      if (!counted.ok()) return counted.error().within(source.place + ": profile");
      entry->second = census.moved_bytes - before;
    }
    census.moved_bytes = before + entry->second;
  }

  const stagger::Machine& machine = request.machine;
  stagger::CellMap cells(census, machine.cache_bytes);
  stagger::Workload workload{.needs = request.batch.needs};
  std::map<std::string, stagger::Demand> demands;
  for (const PlanRequest::Source& source : request.profiles) {
    if (!demands.contains(source.path)) {
      PERDURE_ASSIGN(demands[source.path],
                     read_demand(source.path, cells, machine.bytes_per_second));
    }
    workload.jobs.push_back(demands[source.path]);
  }
  workload.cells = cells.count();
  workload.cell_bytes = static_cast<double>(cells.cell_bytes());
  if (machine.cache_bytes < fewest_cache_cells * workload.cell_bytes) {
    warn(fmt::format("the jobs move {:.0f} times the size of the cache, so the model is coarse",
                     census.moved_bytes / machine.cache_bytes));
  }
  return workload;
}

std::vector<stagger::Handover> predicted_handovers(const BatchPlan& plan) {
  std::vector<double> seconds;
  for (const stagger::Period& period : plan.predicted) seconds.push_back(period.end - period.start);
  return stagger::rehearse(plan.batch.needs, plan.schedule, plan.batch.slots, seconds);
}

}  // namespace perdure::cli
