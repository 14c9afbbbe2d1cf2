#pragma once

// Deletion that a person asks for, from every tier that this node sees.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/deletion.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Why a write can't be deleted. Where several apply, the first of these is given.
enum class Protection : std::uint8_t {
  pinned,
  being_read,
  running_job,  ///< It would restart from this write, is still flushing it, or owns its slot.
};

using Protections = std::map<WriteId, Protection>;

/// The writes of a series that are protected on any tier.
Result<Protections> find_protections(const Store& store, const Series& series);

struct RemovalPlan {
  Series series;
  std::vector<WriteId> doomed;     ///< Oldest first.
  Protections spared;              ///< Those that would go too, if they weren't protected.
  Role lowest = Role::persistent;  ///< Tiers below this one are left alone.
  /// Writes whose fingerprints go, unless they are doomed and yet stay. Oldest first.
  std::vector<WriteId> doomed_prints;
};

/// Every write of that version, complete or not, or of the whole series, with its fingerprints,
/// which may be all that is left of it. Changes nothing.
Result<RemovalPlan> plan_removal(const Store& store, const Series& series,
                                 std::optional<std::uint64_t> version);

enum class DryRun : std::uint8_t { no, yes };

/// A write that was pinned or held since the plan was made stays. Also frees what earlier prunes
/// left, and if none of the series is left, its folders go too.
Result<Deleted> carry_out(const Store& store, const RemovalPlan& plan, DryRun dry_run = DryRun::no);

}  // namespace perdure
