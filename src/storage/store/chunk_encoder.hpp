#pragma once

#include <optional>

#include "storage/format/compression_choice.hpp"
#include "storage/store/pack_writer.hpp"
#include "storage/store/reuse.hpp"

namespace perdure {

/// A chunk on its way into a pack. It keeps its buffers from one use to the next.
struct EncodedChunk {
  /// If its `pack` isn't 0, it is reused, and that counts in ChunkEncoder::packs().
  Chunk chunk;
  ByteView bytes;       ///< To be written, if chunk.is_own().
  bool stable = false;  ///< As in ObjectWriter::append_stable.
  Bytes compressed;
  Bytes transformed;
};

/// Turns one shard's raw chunks into what a tier stores: nothing for those that are zero or that it
/// has already, and otherwise their bytes, compressed and transformed. Thread-safe.
class ChunkEncoder {
 public:
  /// `transforms` are those of the shard's manifest. `store` must outlive it.
  ChunkEncoder(const Store& store, Role role, std::vector<std::string> transforms,
               ReusableChunks reusable, std::size_t most_threads = SIZE_MAX);

  /// How many threads are worth using on encode now.
  std::size_t threads() const;
  const ReusableChunks& reusable() const { return reusable_; }
  const std::vector<PackRef>& packs() const { return reusable_.packs(); }

  /// `raw` has that `hash`, and must stay as it is until `out` has been written.
  Status encode(const RegionInfo& region, ByteView raw, const Hash& hash, EncodedChunk& out);
  /// Adds its bytes, if it has any, and returns its entry. One thread at a time for each `pack`.
  Result<Chunk> write(PackWriter& pack, const EncodedChunk& encoded);

 private:
  Status transform(EncodedChunk& out) const;

  const Store& store_;
  std::vector<std::string> transforms_;
  ReusableChunks reusable_;
  std::size_t threads_;
  CompressionChoice compression_;
};

}  // namespace perdure
