#pragma once

// What one tier holds, from the names of its files.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

struct WriteListing {
  bool committed = false;
  bool marked = false;  ///< Never for a write that is pinned.
  bool pinned = false;
  bool has_folder = false;

  /// It has been deleted, but for chunks that later writes need.
  bool is_retired() const { return marked && !committed && has_folder; }
};

struct SeriesListing {
  std::map<WriteId, WriteListing> writes;  ///< Oldest first.
  std::vector<HoldName> holds;             ///< Expired ones too.
  /// Keys of records whose put is unfinished, by write.
  std::multimap<WriteId, std::string> unfinished;
  /// The same for holds.
  std::vector<std::pair<HoldName, std::string>> unfinished_holds;
  /// A tier may have these for a write of which it has nothing else.
  std::map<WriteId, std::vector<StandingNote>> notes;
  bool has_prints = false;  ///< Whether it has the folder for them.

  /// Whether restarts pass it over, or will if the restores that have begun fail.
  bool may_pass_over(const WriteId& write) const;
  std::uint64_t highest_generation() const;
  /// The newest write that has a commit record, and is neither being deleted nor passed over.
  std::optional<WriteId> newest_committed() const;
};

/// SeriesListing::newest_committed for each series that has been listed.
using NewestCommitted = std::map<Series, std::optional<WriteId>>;

/// The series of one owner, or with no owner those that have none.
Result<std::vector<Series>> list_series(Tier& tier, std::optional<std::uint32_t> owner);
Result<std::vector<Series>> list_all_series(Tier& tier);

/// One listing, whose cost doesn't grow with the number of ranks. `unsupported` if the series needs
/// a newer release.
Result<SeriesListing> list_writes(Tier& tier, const Series& series);

/// The finished files in a write's folder.
Result<std::vector<ShardFileName>> list_shard_files(Tier& tier, const Series& series,
                                                    const WriteId& write);

/// The ranks whose shard of that write is on this tier.
Result<std::set<std::uint32_t>> list_shards(Tier& tier, const Series& series, const WriteId& write);

}  // namespace perdure
