#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "checkpoint/client/membership.hpp"
#include "checkpoint/client/session.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {

/// Remembers the stamps of what each slot holds, so that a checkpoint into a reused slot need copy
/// only the chunks whose stamps differ. `begin`, `copy` and `keep` are for the thread that writes
/// the slot, and the rest for any.
class Changes {
 public:
  explicit Changes(const Membership& member);

  /// From here until `keep`, nothing is known about the slot's contents.
  void begin(const ShardId& shard, const std::shared_ptr<SlotFile>& slot);
  /// Makes the slot have a whole region, at the offsets of its `chunks`, which are adjacent. A
  /// chunk that isn't copied is given the hash that it has had. Copies from a device are only
  /// started, and those of whole regions are left to `finish_copies`.
  Status copy(const RegionData& region, std::span<Chunk> chunks);
  void finish_copies(std::size_t threads);
  /// The slot has been published, and all its data came through `copy`.
  void keep();

  /// Something has failed, perhaps for damage to a slot, so each is next written in full.
  void distrust_slots() { distrusted_ = true; }
  /// How much `copy` has left alone so far.
  std::uint64_t skipped_bytes() const { return skipped_bytes_; }

 private:
  struct Holding {
    std::weak_ptr<SlotFile> slot;
    /// The regions that had stamps, by their offset in the slot.
    std::unordered_map<std::uint64_t, std::shared_ptr<const Stamps>> regions;
  };

  std::vector<Chunk> sound_chunks(const SlotFile& slot) const;
  const Chunk* earlier_chunk(const Chunk& chunk) const;
  Status copy_changed(const RegionData& region, const Stamps& held, std::span<Chunk> chunks);

  const bool flushes_every_version_;
  const bool checks_;
  std::atomic<bool> distrusted_ = false;
  std::atomic<std::uint64_t> skipped_bytes_ = 0;
  std::vector<Holding> holdings_;

  // Of the slot being written.
  Holding before_;
  std::vector<Chunk> chunks_before_;  ///< In the order of their offsets.
  Holding after_;
  std::vector<std::pair<std::byte*, ByteView>> to_copy_;
};

}  // namespace perdure
