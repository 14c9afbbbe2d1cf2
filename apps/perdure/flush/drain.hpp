#pragma once

// Finishes the flushes of jobs that have ended, and frees their staging memory.

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "checkpoint/redundancy/salvage.hpp"
#include "checkpoint/staging/leftovers.hpp"

namespace perdure::cli {

/// One write on its way to one tier.
struct Transfer {
  Series series;
  WriteId write;
  Role target = Role::persistent;

  auto operator<=>(const Transfer&) const = default;
};

struct Moved {
  std::set<std::uint32_t> ranks;
  bool complete = false;  ///< Every rank's shard is now on the target.
};

struct DrainOutcome {
  std::map<Transfer, Moved> transfers;
  std::vector<std::pair<Series, Salvaged>> salvaged;
  std::vector<Error> failures;
  std::uint64_t freed_bytes = 0;
  std::uint64_t staging_bytes = 0;  ///< What is still there.
};

/// What drain would flush. Changes nothing.
Result<DrainOutcome> plan_drain(const Store& store);

/// Goes on past a shard that fails. Waits for shards that another process is flushing, for at
/// most `patience` since the last one arrived.
Result<DrainOutcome> drain(const Store& store, Duration patience,
                           const std::function<void(double fraction)>& on_progress);

}  // namespace perdure::cli
