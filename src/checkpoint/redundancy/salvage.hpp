#pragma once

// Completes, on a shared tier, a write whose job died and lost nodes. The survivors have no way to
// talk, so they meet there: each leaves its shards and its parity, and the one that finds enough
// rebuilds the rest.

#include <set>
#include <vector>

#include "storage/store/flush.hpp"

namespace perdure {

struct Salvaged {
  WriteId write;
  std::set<std::uint32_t> rebuilt;
  std::set<std::uint32_t> missing;  ///< Still, for want of other nodes' shards or parity.
  bool left_parity = false;
};

/// Call it once this node's shards have been flushed. Goes through the writes that have parity,
/// from the newest down to the first that is whole on the lowest tier. Leaves running jobs' alone.
Result<std::vector<Salvaged>> salvage(const Store& store, const Series& series, bool dry_run);

}  // namespace perdure
