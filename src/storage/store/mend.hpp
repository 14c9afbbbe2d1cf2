#pragma once

#include "storage/store/removal.hpp"

namespace perdure {

struct PackToMend {
  Role role = Role::persistent;
  Series series;
  PackName name;
  ShardId user;  ///< A shard that has chunks in it, and that the caller holds on that tier.
};

/// Replaces a damaged or missing pack or part by one with all that it had and all that any version
/// needs from it, each chunk from whichever copy of its contents is sound. A chunk of which there
/// is none stays as it is, and so does the note of damage; that is `damaged`, though others may
/// have been mended.
Status mend_pack(const Store& store, const PackToMend& pack, DryRun dry_run);

}  // namespace perdure
