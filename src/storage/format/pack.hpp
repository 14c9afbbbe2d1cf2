#pragma once

// A pack is: header, chunks with nothing between them, index, trailer.

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "storage/format/manifest.hpp"

namespace perdure {

inline constexpr std::size_t pack_header_size = 16;

Bytes pack_header();

/// What a pack says of itself. Between them, its lists have every chunk that lies in it, and every
/// chunk that it needs from other packs.
struct PackIndex {
  std::vector<Manifest> manifests;
  /// Chunks that no manifest here lists: those of a part, or what is left of a pruned version.
  ChunkList loose;

  std::vector<const ChunkList*> lists() const;
};

/// The index and trailer of a pack.
Bytes pack_tail(std::span<const Manifest> manifests, const ChunkList& loose = {});

/// Fills a buffer from an offset of the pack.
using ReadRange = std::function<Status(std::uint64_t offset, MutableBytes into)>;

/// Checks every byte of a pack that isn't part of a chunk.
Result<PackIndex> read_pack_index(std::uint64_t pack_size, const ReadRange& read,
                                  std::string_view path);

}  // namespace perdure
