#pragma once

// Frees the space of writes that are marked, and that nobody holds. One that still has chunks which
// others need is retired: it keeps those packs and its mark, and loses its commit record.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>

#include "storage/store/store.hpp"

namespace perdure {

struct ReclaimOptions {
  /// A pack is repacked if that shrinks it below this share. A half bounds the space at twice what
  /// is needed, and has each byte copied about once.
  double repack_below = 0.5;
  /// Packs of retired writes are looked at only if they have just lost a user, or are of this
  /// write or a later one.
  std::optional<WriteId> review_from;
  bool measure = false;  ///< Whether to count the bytes of the files that are deleted.
  bool dry_run = false;  ///< Only counts them.
  std::function<void()> on_progress;
};

struct DeadWrites {
  std::set<WriteId> all;
  std::set<WriteId> fresh;  ///< Those that aren't retired yet.
};

/// Returns the bytes of packs and slots that it freed. A repack that fails is only a warning.
Result<std::uint64_t> reclaim(const Store& store, Role role, const Series& series,
                              const DeadWrites& dead, const ReclaimOptions& options);

/// For a tier too full to take a mark: deletes those files of a write that no other write needs,
/// which leaves it incomplete. Unset if there are none.
Result<std::optional<std::uint64_t>> reclaim_unmarked(const Store& store, Role role,
                                                      const Series& series, const WriteId& write);

}  // namespace perdure
