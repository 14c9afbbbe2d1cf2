#pragma once

// Which chunks the writes on a tier need from each other's packs. Only their indexes say, so there
// is no count that a crash could leave wrong.

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "storage/format/pack.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// How long a change may take to show in another node's listing.
inline constexpr Duration listing_lag = std::chrono::seconds(1);

/// The stored size of each.
using NeededChunks = std::unordered_map<ChunkKey, std::uint32_t, ChunkKey::Hasher>;
/// By write, and then by the name of the pack in its folder.
using Needs = std::map<WriteId, std::map<std::string, NeededChunks>>;

/// Adds what a pack needs from the writes in `from`.
void add_needs(const PackIndex& index, const std::set<WriteId>& from, Needs& needs);

struct NeedsOptions {
  bool skip_damaged =
      false;  ///< Passes over a damaged index. Nothing may be deleted on that basis.
  std::function<void()> on_progress;
};

/// What the writes after `after` need from those in `dead`, whose own needs don't count. It also
/// covers writes that are published later, provided that nobody holds a dead one any more. Fails
/// if an index can't be read, and with `busy` if new writes keep coming faster than it reads.
Result<Needs> gather_needs(const Store& store, Role role, const Series& series,
                           const std::set<WriteId>& dead, const WriteId& after,
                           const NeedsOptions& options = {});

/// What one write needs from those in `from`. Fails if a pack has lost its manifests.
Result<Needs> needs_of(Tier& tier, const Series& series, const WriteId& write,
                       const std::set<WriteId>& from);

}  // namespace perdure
