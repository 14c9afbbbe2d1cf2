#pragma once

// Replaces a pack of a deleted write by one that has only the chunks that are still needed.

#include <functional>
#include <string>

#include "storage/store/needs.hpp"

namespace perdure {

/// The list of the pack that would be left: those of its own chunks that are needed, once each and
/// in their order, with the offsets that they have now.
ChunkList live_chunks(const PackIndex& index, const NeededChunks& needed);

/// The size of a pack that has just those.
std::uint64_t repacked_size(ChunkList live);

struct Repack {
  std::string pack;  ///< As pack_reference gives it.
  const NeededChunks* needed = nullptr;
  double below_share = 0.5;  ///< It is left as it is unless it shrinks below this share.
  bool dry_run = false;
  std::function<void()> on_progress;
};

/// Returns the bytes that it freed. Every chunk is checked on the way, as it is stored; if one
/// fails, the damage is noted and the pack stays as it is, as it does after any other error.
Result<std::uint64_t> repack_if_sparse(Tier& tier, const Series& series, const Repack& repack);

}  // namespace perdure
