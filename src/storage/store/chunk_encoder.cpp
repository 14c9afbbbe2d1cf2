#include "storage/store/chunk_encoder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/threads.hpp"

namespace perdure {

ChunkEncoder::ChunkEncoder(const Store& store, Role role, std::vector<std::string> transforms,
                           ReusableChunks reusable, std::size_t most_threads)
    : store_(store),
      transforms_(std::move(transforms)),
      reusable_(std::move(reusable)),
      threads_(std::clamp<std::size_t>(store.address().policy.threads, 1,
                                       std::min(usable_cores(), most_threads))),
      compression_(store.address().policy.compression, threads_, store.write_speed(role)) {}

std::size_t ChunkEncoder::threads() const {
  return compression_.is_active() || !transforms_.empty() ? threads_ : 1;
}

Status ChunkEncoder::encode(const RegionInfo& region, ByteView raw, const Hash& hash,
                            EncodedChunk& out) {
  const auto size = static_cast<std::uint32_t>(raw.size());
  out.bytes = {};
  out.stable = false;
  if (store_.address().policy.incremental && is_all_zero(raw)) {
    out.chunk = zero_chunk(size, hash);
    return {};
  }
  if (const std::optional<Chunk> reused = reusable_.find({hash, size})) {
    out.chunk = *reused;
    return {};
  }
  const auto [how, bytes] = compression_.apply(region, raw, out.compressed);
  out.chunk = plain_chunk(size, hash);
  out.chunk.codec = how.codec;
  out.chunk.shuffle = how.shuffle;
  out.bytes = bytes;
  if (!transforms_.empty()) PERDURE_TRY(transform(out));
  if (out.chunk.is_plain()) return {};
  out.chunk.stored_size = static_cast<std::uint32_t>(out.bytes.size());
  out.chunk.stored_hash = hash_bytes(out.bytes);
  return {};
}

Status ChunkEncoder::transform(EncodedChunk& out) const {
  PERDURE_ASSIGN(const Modules* modules, store_.modules());
  // It may be encryption, so a tool that finishes a job's flush must not do without.
  if (modules->transforms() != transforms_) {
    return make_error(ErrorKind::unsupported,
                      "its job stores chunks through the module {}; use that job's settings",
                      fmt::join(transforms_, ", "));
  }
  PERDURE_ASSIGN(out.bytes, modules->transform(out.bytes, out.transformed));
  if (out.bytes.size() > max_stored_size) {
    return make_error(ErrorKind::invalid_argument, "the module {} makes a chunk too large to store",
                      fmt::join(transforms_, ", "));
  }
  out.chunk.transformed = true;
  return {};
}

Result<Chunk> ChunkEncoder::write(PackWriter& pack, const EncodedChunk& encoded) {
  Chunk chunk = encoded.chunk;
  if (!chunk.is_own()) return chunk;
  const Instant start = store_.clock().now();
  PERDURE_ASSIGN(chunk.offset, pack.add(encoded.bytes, encoded.stable));
  compression_.note_write(encoded.bytes.size(), store_.clock().now() - start);
  return chunk;
}

}  // namespace perdure
