#pragma once

#include <memory>

#include "memory/advisor/features.hpp"
#include "memory/advisor/testbed.hpp"

namespace perdure::advisor {

/// A slowdown that may be near a limit is worth timing several times, since the host's noise would
/// else take up all of that limit.
bool needs_another_run(const Row& seconds, double local_seconds);

/// Times one workload, on a private pool that is started at the first need.
class Experiment {
 public:
  Experiment(std::shared_ptr<const Workload> workload, Patience patience)
      : workload_(std::move(workload)), patience_(std::move(patience)) {}

  const std::shared_ptr<const Workload>& workload() const { return workload_; }

  /// Takes the workload's signature: times it local, and counts its paging at falling shares, until
  /// one is so slow that lower ones are of no interest.
  Status profile();

  /// The median of `repeats` runs on `link`, or of as many as it needs, beside that of local runs
  /// in between. With a `pool`, they use that, and `link` only describes it.
  Result<Run> run(const Shares& shares, const Link& link, std::optional<std::uint32_t> repeats,
                  const std::string& pool = "");

 private:
  double recent_local_time() const;
  Result<Timing> time_local();
  Result<Timing> time_far(const std::string& shares, const Link& link, const Patience& patience);
  Status add_curve_points(Workload& workload);

  std::shared_ptr<const Workload> workload_;
  Patience patience_;
  std::unique_ptr<Testbed> testbed_;
  Row local_seconds_;  ///< Oldest first.
};

}  // namespace perdure::advisor
