#pragma once

// The versions of a whole store, as far as one node can see them. This looks at every shard, so
// it is for tools; a job finds its version collectively, in checkpoint/client/recovery.

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/standing.hpp"
#include "storage/store/store.hpp"

namespace perdure {

class Holds;

enum class WriteState : std::uint8_t {
  complete,    ///< Every shard is on some tier.
  replaced,    ///< Complete, but a later complete write has the same version number.
  incomplete,  ///< Still being written, abandoned, or partly on other nodes.
  broken,      ///< A shared tier records it as complete, yet shards are missing.
};

struct CatalogueEntry {
  Series series;
  WriteId write;
  WriteState state = WriteState::incomplete;
  bool pinned = false;
  std::map<Role, std::set<std::uint32_t>> shards;  ///< The ranks on each tier that has any.
  std::set<Level> levels;                          ///< Empty unless every shard is there.
  /// Its job noted here that every rank had its shard and its parity. It is then complete across
  /// the job's nodes, whatever `state` says of the shards that this node can reach.
  bool is_redundant = false;
  Standing standing;
  std::string objection;  ///< Why restarts pass it over, if they do.

  bool is_whole_on(Role role) const;
  bool is_partly_elsewhere() const { return is_redundant && state == WriteState::incomplete; }
};

/// Sorted, with each series once.
Result<std::vector<Series>> list_series(const Store& store);

/// Oldest first. Leaves out writes that are being deleted, and those of which nothing is left.
Result<std::vector<CatalogueEntry>> read_catalogue(const Store& store, const Series& series);

/// Holds it for reading on each tier that has it. False if it is being deleted from them all.
Result<bool> hold_entry(Holds& holds, const CatalogueEntry& entry);

}  // namespace perdure
