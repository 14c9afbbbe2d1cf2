#pragma once

#include <cstdint>
#include <vector>

#include "storage/store/verify.hpp"

namespace perdure {

/// The outcome of reading one copy of one shard in full.
struct CopyCheck {
  bool found = false;
  bool has_manifest = false;
  std::vector<bool> sound_chunks;
  std::uint64_t bytes_read = 0;
  /// For the file with the manifest, and for a part file that it refers to. A bad part makes a
  /// finding for both, since neither can be used.
  std::vector<Finding> findings;

  bool is_sound() const { return found && findings.empty(); }
};

/// Goes on past bad chunks. The caller holds the write.
CopyCheck check_copy(const Store& store, Role role, const ShardId& shard,
                     const OnProgress& on_progress = {});

}  // namespace perdure
