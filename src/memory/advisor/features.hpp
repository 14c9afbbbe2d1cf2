#pragma once

// What a model is shown. Stored models depend on all of it, so a change needs a new `model_recipe`.

#include <optional>
#include <vector>

#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

using Row = std::vector<double>;

/// The size of the transfers that a link's load is taken to consist of.
inline constexpr std::uint64_t load_block_bytes = std::uint64_t{256} << 10;

/// A workload at some shares on some link. None of it comes from the run that is to be predicted.
struct Situation {
  Traffic rates;  ///< For each second that the workload runs when it is local.
  double local_share = 1;
  Link link;
};

/// Nothing if a share is below all that were profiled.
std::optional<Situation> situation_of(const Workload& workload, const Shares& shares,
                                      const Link& link);

/// The kinds of time that paging adds, as parts of the local run time: a count of events by what
/// one may cost on this host or that link. Weights near 1 turn their sum into the slowdown less 1.
Row cost_terms(const Situation& situation);

/// The slowdown by those terms alone. `weights` are all 1 if there are none.
double estimate_slowdown(const Situation& situation, const Row& weights = {});

/// The inputs of the trees, and of the linear baseline.
Row features_of(const Situation& situation);

}  // namespace perdure::advisor
