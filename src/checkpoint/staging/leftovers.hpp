#pragma once

// What jobs that have ended left on this node.

#include <cstdint>
#include <string>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/flush.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// A shard on this node that its job never got to a lower tier.
struct PendingFlush {
  ShardId shard;
  Role source = Role::staging;
  Role target = Role::persistent;
  bool flushing = false;       ///< Another process, such as the dead job's daemon, is doing it now.
  std::vector<WriteId> bases;  ///< As in ShardToFlush.
};

/// Newest first, down to the newest write that is complete on the target. Leaves out what a
/// running job still owns. Changes nothing.
Result<std::vector<PendingFlush>> find_pending_flushes(const Store& store, const Series& series);

/// Carries one out, hashing the shard if need be. Succeeds if the source has gone meanwhile.
Status flush_pending(const Store& store, const PendingFlush& pending,
                     const BetweenChunks& between = {});

/// The shards whose job was to take their fingerprints, and never did. Otherwise as
/// find_pending_flushes.
Result<std::vector<PendingFlush>> find_pending_prints(const Store& store, const Series& series);

/// Frees what dead processes left in a staging folder, and returns how many bytes that was: empty
/// slots, routed files, and, unless the folder is a kept scratch, slots that are safe on a lower
/// tier. A private folder that ends up empty is removed.
std::uint64_t reclaim_staging(const Store& store);

/// Flushes and fingerprints what is pending in those series, and frees slots that a version on a
/// lower tier has superseded. Shards that another process is flushing are left to it. `persisted`
/// is what is already known of the persistent tier, and spares it a listing.
Status adopt_leftovers(const Store& store, const std::vector<Series>& series,
                       const NewestCommitted& persisted = {}, const BetweenChunks& between = {});

/// Frees the slots of dead jobs, in a private staging folder, that were written before `complete`.
void drop_superseded_slots(const Store& store, const Series& series, const WriteId& complete);

/// The series that have something in staging or scratch.
Result<std::vector<Series>> list_local_series(const Store& store,
                                              std::optional<std::uint32_t> owner);

struct StagingFolder {
  std::string path;
  std::string store;        ///< Where its store was when the folder was made.
  std::uint64_t bytes = 0;  ///< Of slots and parity.
  bool in_use = false;
};

/// This user's private staging folders in `staging_dir`, whichever store they belong to.
std::vector<StagingFolder> list_staging_folders(const std::string& staging_dir);

/// Makes the store's staging folder if it isn't there. Refuses one that another user controls.
Status make_staging_folder(const Store& store);

}  // namespace perdure
