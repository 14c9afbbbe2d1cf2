#include "storage/store/chunk_decoder.hpp"

#include <fmt/format.h>

#include <cstring>

#include "storage/format/envelope.hpp"

namespace perdure {

Status decode_stored(const Store& store, const Manifest& manifest, std::size_t index,
                     StoredChunk stored, MutableBytes raw, const std::string& path) {
  const Chunk& chunk = stored.chunk;
  if (chunk.is_zero()) {
    std::memset(raw.data(), 0, raw.size());
    return {};
  }
  Bytes inverted;
  if (chunk.transformed) {
    PERDURE_ASSIGN(const Modules* modules, store.modules());
    PERDURE_ASSIGN(stored.bytes,
                   modules->invert(manifest.transforms, stored.bytes, inverted, path));
  }
  bool whole = stored.bytes.size() == raw.size();
  if (chunk.codec != Codec::raw) {
    whole = decompress({chunk.codec, chunk.shuffle}, stored.bytes, raw, path).ok();
  } else if (whole) {
    std::memcpy(raw.data(), stored.bytes.data(), raw.size());
  }
  if (whole && hash_bytes(raw) == chunk.raw_hash) return {};
  const std::string what = describe_chunk(manifest, index);
  if (!chunk.transformed) return damage(path, what + " doesn't decompress to what was written");
  // The stored bytes are sound, so an older version would fare no better.
  return Error{ErrorKind::unsupported,
               fmt::format("in {}, {} isn't given back as it was written by the module {}; check "
                           "that its settings are those of the job that wrote it",
                           path, what, fmt::join(manifest.transforms, ", ")),
               path};
}

}  // namespace perdure
