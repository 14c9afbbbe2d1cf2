#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "storage/format/manifest.hpp"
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
  /// A shard whose own chunks lie in `memory`, not yet hashed, as a slot's do.
  static std::unique_ptr<ShardCopy> from_memory(const Store& store, Manifest manifest,
                                                ByteView memory);

  Role role() const { return role_; }
  const std::string& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }
  /// The size of the file with the manifest, and of the chunks that it keeps in other packs.
  std::uint64_t stored_bytes() const;

  /// A chunk's bytes, checked against its hash. They lie in staging, where they stay while this
  /// copy lives, or in `buffer`. A chunk not yet hashed is hashed now. Thread-safe, for distinct
  /// chunks.
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer);
  /// Whether read_chunk leaves that chunk where it is.
  bool is_in_memory(std::size_t index) const;
  /// A hint that chunks are being read in order, and have got this far.
  void read_ahead(std::size_t index);

  /// Hashes the chunks that read_chunk hasn't, and keeps all the hashes in the slot.
  void finish_hashing();
  /// Notes in the slot, if this is one, that the shard is safe on a lower tier.
  void set_flushed();

 private:
  struct OtherPack {
    std::unique_ptr<ObjectReader> reader;
    std::string path;
  };

  ShardCopy(const Store& store, Role role, std::string path, Manifest manifest);
  Result<const OtherPack*> other_pack(std::uint32_t number);
  std::string describe_chunk(std::size_t index) const;

  const Store& store_;
  Role role_;
  std::string path_;
  Manifest manifest_;
  std::unique_ptr<ObjectReader> pack_;
  std::shared_ptr<SlotFile> slot_;
  ByteView memory_;
  std::vector<std::uint8_t> unhashed_;  ///< For each chunk; empty once all are hashed.
  std::mutex others_mutex_;
  std::vector<OtherPack> others_;
};

}  // namespace perdure
