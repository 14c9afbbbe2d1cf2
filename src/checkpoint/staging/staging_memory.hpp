#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "storage/store/slot_file.hpp"
#include "storage/store/store.hpp"

namespace perdure {

struct StagingOptions {
  std::optional<std::uint64_t> staging_size;  ///< For the whole node.
  std::uint32_t ranks_on_node = 1;            ///< They share it equally.
  std::uint32_t keep = 2;                     ///< Complete versions of a series to hold; 0 for all.
  std::size_t depth = 2;                      ///< Slots to fill before reusing one.
  std::uint32_t rank_on_node = 0;             ///< Rank 0 gives the warnings for its node.
  Scheme parity_beside;                       ///< Whose parity takes the same memory.
};

/// A slot that this process owns, and the name that it has now.
struct OwnedSlot {
  std::shared_ptr<SlotFile> file;
  std::string key;
};

/// Moves a slot to a shard's path, making the folders on the way.
Status name_slot(const std::string& from, const std::string& to);

/// Makes, grows and names one rank's slots, within its share of the node's memory. One thread
/// uses it at a time.
class StagingMemory {
 public:
  StagingMemory(const Store& store, const StagingOptions& options);

  /// What is left of the budget. If that is less than `wanted`, looks whether memory has been
  /// freed.
  std::uint64_t room(std::uint64_t used, std::uint64_t wanted);
  /// Says, once, if a lack of memory rather than the settings keeps staging below `wanted`.
  void warn_if_short(std::uint64_t wanted);

  /// Memory that is already taken, and that `used` includes from now on.
  void inherit(std::uint64_t bytes) { budget_ = std::min(budget_ + bytes, configured_); }

  Result<OwnedSlot> create();
  /// Grows a slot towards `size` by a bounded step, and no further than `most`.
  Status grow_a_step(SlotFile& slot, std::uint64_t size, std::uint64_t most);
  /// Gives a slot the name of a shard.
  Status publish(OwnedSlot& slot, const ShardId& shard);
  /// Makes a published slot a spare. False if it has been pinned, deleted or opened by a reader;
  /// the caller then lets go of it.
  [[nodiscard]] bool recycle(OwnedSlot& slot, const ShardId& shard);
  /// Deletes a slot, unless it is pinned.
  void remove(const OwnedSlot& slot, const std::optional<ShardId>& shard);

 private:
  bool is_pinned(const ShardId& shard);
  std::uint64_t obtainable();
  std::uint64_t obtainable_for_slots();
  void warn_once(const std::string& message);

  const Store& store_;
  StagingOptions options_;
  std::uint64_t configured_;
  std::uint64_t budget_ = 0;
  bool warned_ = false;
};

}  // namespace perdure
