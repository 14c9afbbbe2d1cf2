#pragma once

// The file in a rack that has a region's bytes. The node's keeper makes it, and whoever has the
// bytes on that node fills it.

#include <functional>
#include <string>

#include "storage/format/manifest.hpp"

namespace perdure::models {

inline constexpr std::string_view tensor_suffix = ".tensor";

/// What a region's bytes are, whatever they are called.
ChunkKey contents_of(const Manifest& manifest, std::size_t region);
/// What the names of all files with these contents have before their first dot.
std::string stem_of(const ChunkKey& contents);
/// `batch` is new for each model that comes in, so no name is used twice.
std::string tensor_name(const ChunkKey& contents, std::uint64_t batch);

/// A chunk's bytes, which may lie in `buffer`.
using ChunkSource = std::function<Result<ByteView>(std::size_t chunk, Bytes& buffer)>;

/// Checks each of the region's chunks in turn, and writes it to a file that exists.
Status fill_tensor(const std::string& path, const Manifest& manifest, std::size_t region,
                   const ChunkSource& source, Bytes& buffer);

/// How many threads it pays to hash or write so many bytes of a model on.
std::size_t threads_for(std::uint64_t bytes);

}  // namespace perdure::models
