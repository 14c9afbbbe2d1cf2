#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "checkpoint/client/group.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {

class Peers;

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
};

struct RecoveryContext {
  const Store& store;
  Group& group;
  Holds& holds;
  bool node_leader = true;
  std::size_t threads = 1;
  Peers* peers = nullptr;  ///< As for ShardFinder.
};

/// Collective. Finds the best write whose shards every rank can read, checks this rank's shard,
/// and holds the write in `holds`. Null means that there is no such version. That none of the
/// versions can be read is an error, and so is a version from another number of ranks.
Result<std::unique_ptr<ShardReader>> find_version(const RecoveryContext& context,
                                                  const VersionQuery& query);

}  // namespace perdure
