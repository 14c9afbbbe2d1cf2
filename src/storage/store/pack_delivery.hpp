#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "storage/store/chunk_encoder.hpp"
#include "storage/store/shard_source.hpp"
#include "storage/store/sound_chunks.hpp"

namespace perdure {

/// What the packs of one write share while they are delivered to a tier.
struct Delivery {
  const Store& store;
  Role role;
  Series series;
  WriteId write;
  SoundChunks& sound;
  std::uint64_t part_bytes;
  /// The numbers of the parts in the write's folder. Rank R of N has N + R, 2N + R and so on, which
  /// no job uses.
  std::set<std::uint32_t> parts;
  std::vector<std::string> created;  ///< The references of the files that weren't there before.
  std::uint64_t bytes_written = 0;
  bool source_failed = false;  ///< The error that ended it isn't the tier's.
};

/// Writes one pack from shards that come from outside the store, leaving out the chunks that the
/// tier is known to have. Most of a large shard goes into parts, which outlast a crash.
class PackDelivery {
 public:
  PackDelivery(Delivery& delivery, const ShardFileName& file);

  /// Call it first if the pack is there already. Other versions may refer to its chunks, so the
  /// new one will have them all.
  void replace_existing();
  /// The manifest that a shard will have, but for where its chunks are.
  Result<Manifest> manifest_for(const ShardSource& source, std::uint32_t rank) const;
  /// `manifest` comes from manifest_for.
  Status add(ShardSource& source, Manifest manifest,
             const std::function<void(double)>& on_progress);
  Status finish();

 private:
  struct Shard;

  /// Refers to the chunks that the tier has, and returns the indices of the rest.
  std::vector<std::size_t> refer_to_known(Manifest& manifest) const;
  Status write_part(Shard& shard, std::span<const std::size_t> chunks);
  Status write_chunks(Shard& shard, std::span<const std::size_t> chunks, PackWriter& into);
  Result<ChunkList> carry_over();

  Delivery& delivery_;
  Tier& tier_;
  std::string reference_;
  std::optional<PackWriter> pack_;
  std::vector<Manifest> manifests_;
  bool replaces_ = false;
  std::shared_ptr<PackReader> old_pack_;  ///< Null if its index can't be read.
  std::unordered_map<ChunkKey, Chunk, ChunkKey::Hasher> old_chunks_;
};

}  // namespace perdure
