#pragma once

// One launch of the heat solver under MPI.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "demo/workspace.hpp"

namespace perdure::cli {

struct HeatJob {
  std::string launcher;
  std::string solver;
  std::uint32_t ranks = 0;
  std::uint32_t size = 0;  ///< Cells along each side.
  std::uint64_t steps = 0;
  std::uint64_t every = 0;  ///< Steps between checkpoints; 0 for none.
  std::string store;
  std::string output;
  /// Kill every rank with SIGKILL this long after the checkpoint at that step.
  std::optional<std::uint64_t> kill_after_step;
  Duration kill_delay{0};
};

struct HeatOutcome {
  std::optional<std::uint64_t> resumed_at;
  std::uint64_t last_checkpoint = 0;
  std::string checksum;  ///< Empty unless it finished.
  double seconds = 0;    ///< In the solver's loop.
  std::vector<int> killed;
};

/// Fails, quoting the job's last output, if it ends in any way but by finishing or by that kill.
Result<HeatOutcome> run_heat(const HeatJob& job, const Workspace& workspace);

}  // namespace perdure::cli
