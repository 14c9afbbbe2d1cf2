#pragma once

#include <cstdint>
#include <span>

#include "c/lent_folder.hpp"
#include "checkpoint/client/session.hpp"
#include "checkpoint/elastic/shard_set.hpp"

namespace perdure {

/// Whose files a rank wants.
struct FileChoice {
  enum class Writers : std::uint8_t { own, listed, all };

  Writers writers = Writers::own;
  std::span<const std::uint32_t> listed;
  bool by_rank = false;
};

/// Collective. A new folder with those files of `shards`. After a failure on any rank, none has
/// one.
Result<LentFolder> restore_files(Session& session, ShardSet& shards, const FileChoice& choice);

}  // namespace perdure
