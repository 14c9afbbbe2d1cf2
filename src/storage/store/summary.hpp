#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/format/codec.hpp"
#include "storage/store/catalogue.hpp"

namespace perdure {

/// What a write's manifests say about it. Each shard counts once, from its safest readable copy.
struct WriteSummary {
  std::uint64_t bytes = 0;         ///< Of the application's data.
  std::uint64_t stored_bytes = 0;  ///< What it added to the tier.
  std::uint64_t reused_bytes = 0;  ///< The part of `bytes` that lies in earlier writes' packs.
  std::uint64_t zero_bytes = 0;    ///< The part that is all zeros, and so lies nowhere.
  std::uint64_t needed_bytes = 0;  ///< What all its chunks take as stored, reused ones too.
  std::set<WriteId> builds_on;
  std::set<Codec> codecs;            ///< Those that compress any of its chunks.
  std::vector<std::string> modules;  ///< Those that restoring it takes.
  std::set<std::string> files;  ///< With its manifests: fewer than its shards if it is aggregated.
  std::uint64_t regions = 0;
  std::uint32_t shards = 0;         ///< How many were read, and so are in the sums.
  std::optional<WallTime> written;  ///< By the last rank to write. Unset if no shard was read.
  std::string command;              ///< Of the lowest rank that was read.
  std::vector<Error> failures;      ///< One for each copy that was tried and can't be read.
};

/// Reads one manifest for each shard, and no chunks.
WriteSummary summarise_write(const Store& store, const CatalogueEntry& entry);

/// The ranks whose shard is on any tier.
std::set<std::uint32_t> ranks_present(const CatalogueEntry& entry);

}  // namespace perdure
