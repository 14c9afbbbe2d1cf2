#pragma once

// Retention applied from outside a job. A job knows that what it has just written is good; a tool
// has to read a version to know that.

#include <cstdint>
#include <optional>
#include <vector>

#include "storage/store/removal.hpp"
#include "storage/store/verify.hpp"

namespace perdure {

struct ManualPrune {
  /// The newest write that is whole on the tier and verifies there. It stays, as does everything
  /// written after it. Without one, nothing is deleted.
  std::optional<WriteId> anchor;
  std::vector<WriteId> unsound;  ///< Writes that were passed over in finding it, newest first.
  RemovalPlan removal;
};

/// Keeps `keep` versions, at least 1, on the tier `role`, and takes those that it deletes off the
/// faster tiers too. Changes nothing, and reads no chunks if there is nothing to delete.
Result<ManualPrune> plan_manual_prune(const Store& store, Role role, const Series& series,
                                      std::uint32_t keep, const OnProgress& on_progress = {});

/// Records the anchor as complete, and then deletes.
Result<Deleted> carry_out(const Store& store, const ManualPrune& plan, DryRun dry_run = DryRun::no);

struct PrunedByHand {
  ManualPrune plan;
  Deleted deleted;
};

enum class OldPrints : std::uint8_t { keep, remove };

/// Does both, and plans again if a running job's own retention takes the anchor in between.
Result<PrunedByHand> prune_by_hand(const Store& store, Role role, const Series& series,
                                   std::uint32_t keep, DryRun dry_run,
                                   const OnProgress& on_progress = {},
                                   OldPrints prints = OldPrints::keep);

}  // namespace perdure
