#pragma once

#include <cstdint>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Takes one shard down through tiers, a step for each. With no targets, its one step hashes it.
struct FlushTask {
  std::uint64_t id = 0;
  ShardId shard;
  Role source = Role::staging;
  std::vector<Role> targets;   ///< Those still to do, fastest first.
  std::vector<WriteId> bases;  ///< As in ShardToFlush.
  /// The node's other ranks submit theirs at about the same time, and in the same order.
  bool in_company = false;
  bool done = false;
  /// Its one step writes the shard's fingerprints to its one target, and not the shard.
  bool takes_prints = false;

  /// The tier that its next step writes to.
  Role target() const { return targets.empty() ? Role::staging : targets.front(); }

  /// Moves past a step. Later steps read what it wrote, which frees the slot.
  void finish_step(bool succeeded) {
    if (!targets.empty()) {
      if (succeeded) source = targets.front();
      targets.erase(targets.begin());
    }
    done = targets.empty();
  }

  bool needs_slot() const { return !done && source == Role::staging; }
};

}  // namespace perdure
