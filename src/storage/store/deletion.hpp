#pragma once

// Deletes writes from one tier, safely beside readers, writers and other prunes, and after a crash
// at any point. A write is marked first, which hides it. Then, unless it turns out to be pinned or
// held, its space is reclaimed.

#include <cstdint>
#include <set>
#include <vector>

#include "storage/store/listing.hpp"
#include "storage/store/reclaim.hpp"

namespace perdure {

struct Deleted {
  std::vector<WriteId> writes;  ///< Oldest first.
  std::uint64_t freed_bytes = 0;
  std::vector<WriteId> prints;  ///< Those whose fingerprints went too; see RemovalPlan.
};

bool is_held_by_reader(const SeriesListing& listing, const WriteId& write, WallTime now);

/// A slot belongs to its rank while that lives, and to an engine while that flushes it.
bool has_live_slot(Tier& staging, const Series& series, const WriteId& write,
                   const std::set<std::uint32_t>& ranks);

/// `writes` is sorted. One that is pinned or held by a reader stays. One that a reader takes hold
/// of just as it is marked stays hidden, and goes with a later deletion. Also finishes the
/// deletions that others began.
Result<Deleted> delete_writes(const Store& store, Role role, const Series& series,
                              const std::vector<WriteId>& writes,
                              const ReclaimOptions& options = {});

}  // namespace perdure
