#pragma once

// The parts that slots have on tiers which only take what staging can't.

#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

std::vector<Role> spill_tiers(const Store& store);

/// Deletes a shard's spilled parts, unless its slot is still there. What can't be deleted is left
/// to the next function.
void remove_spilled(const Store& store, const ShardId& shard);

/// Deletes the spilled parts of jobs that have ended, where nothing needs them.
void remove_orphaned_spills(const Store& store);

}  // namespace perdure
