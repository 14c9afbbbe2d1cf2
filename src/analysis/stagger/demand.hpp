#pragma once

#include <functional>

#include "analysis/profile/profile.hpp"
#include "analysis/stagger/cells.hpp"
#include "analysis/stagger/workload.hpp"

namespace perdure::stagger {

/// As `Profile::each_event`.
using Timeline = std::function<Status(TraceId, const std::function<bool(const TraceEvent&)>&)>;

/// What a run would ask of the machine, from a profile of it running alone, with a warm cache or a
/// cold one. The run must be in the census that `cells` was made from.
///
/// If its timeline lacks calls, as Darshan's does without DXT, its totals stand in: each process
/// goes through its part of each file from start to end, evenly and as often as it takes.
Result<Demand> demand_of(const RunSummary& run, const Timeline& timeline, CellMap& cells,
                         double bytes_per_second);

}  // namespace perdure::stagger
