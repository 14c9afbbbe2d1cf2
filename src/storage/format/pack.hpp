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

/// The index and trailer of a pack that holds `manifests`; none, for a pack of chunks alone.
Bytes pack_tail(std::span<const Manifest> manifests);

/// Fills a buffer from an offset of the pack.
using ReadRange = std::function<Status(std::uint64_t offset, MutableBytes into)>;

/// Checks every byte of a pack that isn't part of a chunk, and returns its manifests.
Result<std::vector<Manifest>> read_pack_index(std::uint64_t pack_size, const ReadRange& read,
                                              std::string_view path);

}  // namespace perdure
