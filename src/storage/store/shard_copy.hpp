#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/format/manifest.hpp"
#include "storage/store/pack_set.hpp"
#include "storage/store/slot_file.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// One shard as one tier holds it. `store` must outlive it.
class ShardCopy {
 public:
  /// Reads and checks the manifest. `not_found` if that tier lacks the shard.
  static Result<std::unique_ptr<ShardCopy>> open(const Store& store, Role role,
                                                 const ShardId& shard);
  static Result<std::unique_ptr<ShardCopy>> from_slot(const Store& store, const ShardId& shard,
                                                      std::shared_ptr<SlotFile> slot);
  /// A shard whose own chunks lie in `memory`, as a slot's do. Those whose hash is all zeros
  /// have yet to be hashed.
  static std::unique_ptr<ShardCopy> from_memory(const Store& store, Manifest manifest,
                                                ByteView memory);

  /// A shard on other nodes, whose manifest has only plain chunks. `fetch` fills a buffer with one,
  /// unchecked, and is called from any thread.
  using Fetch = std::function<Status(const Chunk& chunk, MutableBytes into)>;
  static std::unique_ptr<ShardCopy> from_elsewhere(const Store& store, Manifest manifest,
                                                   std::string path, Fetch fetch);

  Role role() const { return role_; }
  const std::string& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }
  /// The file with the manifest, or another that has chunks, by the number that chunks have.
  const PackRef& pack(std::uint32_t number) const { return packs_->reference(number); }
  std::string pack_path(std::uint32_t number) const { return packs_->path(number); }
  /// What this shard added to its tier: its manifest, and its chunks in its own write's files.
  std::uint64_t stored_bytes() const;

  /// A chunk's bytes, checked against its hash. They lie in staging, where they stay while this
  /// copy lives, or in `buffer`. A chunk not yet hashed is hashed now. Thread-safe, for distinct
  /// chunks.
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer);
  /// The same without decoding it, which needs no modules. A zero chunk has no bytes.
  Result<StoredChunk> read_stored(std::size_t index, Bytes& buffer);
  /// Whether the manifest has that chunk's hash yet.
  bool is_hashed(std::size_t index) const { return unhashed_.empty() || unhashed_[index] == 0; }
  /// Whether read_chunk leaves that chunk where it is.
  bool is_in_memory(std::size_t index) const;
  /// A hint that chunks are being read in order, and have got this far.
  void read_ahead(std::size_t index);

  /// Hashes the chunks that read_chunk hasn't, and keeps all the hashes in the slot.
  void finish_hashing();
  /// Notes in the slot, if this is one, that the shard is safe on a lower tier.
  void set_flushed();

 private:
  ShardCopy(const Store& store, Role role, std::string path, Manifest manifest);
  Result<ByteView> decode(std::size_t index, StoredChunk stored, Bytes& buffer) const;

  const Store& store_;
  Role role_;
  std::string path_;
  Manifest manifest_;
  std::optional<PackSet> packs_;
  std::uint64_t overhead_ = 0;  ///< Its share of what in its pack isn't chunks.
  std::shared_ptr<SlotFile> slot_;
  ByteView memory_;
  Fetch fetch_;
  CodecLease codecs_;
  std::vector<std::uint8_t> unhashed_;  ///< For each chunk; empty once all are hashed.
};

}  // namespace perdure
