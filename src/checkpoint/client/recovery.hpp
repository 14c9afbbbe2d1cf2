#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "checkpoint/client/group.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {

class Peers;
class ShardFinder;
class Trials;

/// Which version to restore. All ranks of the group ask for the same.
struct VersionQuery {
  enum class Pick : std::uint8_t {
    newest,   ///< The last written.
    exactly,  ///< `version`, or nothing.
    highest,  ///< The highest number at or below `version`.
  };

  Series series;
  Pick pick = Pick::newest;
  std::uint64_t version = max_version;
  /// The shard to read in place of this rank's own. The writer's rank count may then differ.
  std::optional<std::uint32_t> source_rank;
  bool any_rank_count = false;
};

struct RecoveryContext {
  const Store& store;
  Group& group;
  Holds& holds;
  bool node_leader = true;
  std::size_t threads = 1;
  Peers* peers = nullptr;    ///< As for ShardFinder.
  Trials* trials = nullptr;  ///< Without it, no version is passed over for its standing.
};

/// A write whose shards are all there.
struct Candidate {
  WriteId write;
  std::shared_ptr<ShardFinder> finder;
  std::size_t threads = 1;
};

/// Collective. Checks what the job needs of a candidate, and gives all ranks the same outcome. A
/// `mismatch` or `unsupported` ends the search, and after any other error the next is tried.
using Examine = std::function<Status(const Candidate&)>;

/// Collective. Finds the best write that passes, which was then the last to be examined, and holds
/// it in `holds`. False means that there is no such version. That none of the versions passes is an
/// error.
Result<bool> search_versions(const RecoveryContext& context, const VersionQuery& query,
                             const Examine& examine);

/// Collective. The same for the best write whose shards every rank can read. Gives this rank's, or
/// that of the query's `source_rank`, checked; null means that there is no such version.
Result<std::unique_ptr<ShardReader>> find_version(const RecoveryContext& context,
                                                  const VersionQuery& query);

}  // namespace perdure
