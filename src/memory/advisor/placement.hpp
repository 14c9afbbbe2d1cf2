#pragma once

#include <string>
#include <vector>

#include "memory/advisor/forecast.hpp"

namespace perdure::advisor {

struct Demand {
  const Workload* workload = nullptr;
  double limit = default_limit;  ///< Of its slowdown.
};

struct Placed {
  Demand demand;
  Shares shares;
  double traffic = 0;  ///< What it puts on the link, in bytes per second.
  Link link;           ///< As it finds it, with the others' traffic in the load.
  Forecast forecast;
  std::string reason;  ///< Why all of it stays local, if it does.

  std::uint64_t freed() const { return freed_bytes(*demand.workload, shares); }
};

/// Chooses shares, among those profiled, for workloads that run at once and share `link`. Each is
/// forecast to keep its limit under the traffic of the others. It is greedy: it takes the step that
/// frees most for what it uses up of a limit and of the link, until none fits.
Result<std::vector<Placed>> place(const std::vector<Demand>& demands, const Link& link,
                                  const Forecaster& forecaster);

}  // namespace perdure::advisor
