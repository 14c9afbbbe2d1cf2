#pragma once

// The cache's policies: what is flushed, what is deleted again, and what is evicted. No I/O.

#include <optional>
#include <set>
#include <vector>

#include "training/models/roster.hpp"

namespace perdure::models {

using Models = std::vector<const Model*>;

/// Best first. NaN comes after every number, a model without the metric last, and of two equals the
/// earlier first.
void sort_by(const Ranking& ranking, Models& models);

/// The contest's best so far among the models that are available, best first.
Models best_of(const Roster& roster);
/// Those that belong on the persistent tier and aren't there, the most pressing first.
Models to_flush(const Roster& roster);
/// Those that were flushed as the best so far, and that enough durable ones now beat.
Models beaten(const Roster& roster);

struct Resident {
  const Model* model = nullptr;
  WallTime used;
};

/// The order in which a node's models give way. It leaves out those that wait for their flush.
std::vector<std::uint64_t> eviction_order(const Roster& roster, Eviction eviction,
                                          std::vector<Resident> residents);

/// What opening with these settings changes. A contest can grow, but never lose its winners.
Result<Change> enter_contest(const Roster& roster, const Settings& settings);

}  // namespace perdure::models
