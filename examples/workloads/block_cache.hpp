#pragma once

#include <cstddef>
#include <cstdint>
#include <perdure/pool.hpp>
#include <string>
#include <vector>

namespace workloads {

/// What has crossed to or from the pools.
struct Traffic {
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;

  void operator+=(const Traffic& more) {
    transfers += more.transfers;
    bytes += more.bytes;
  }
};

/// Blocks that are objects in a pool, of which a fixed number are cached here. They start as zeros,
/// and are removed with the cache.
class BlockCache {
 public:
  /// Block 7 is the object `prefix`7.
  BlockCache(const perdure::Pool& pool, std::string prefix, std::size_t blocks,
             std::size_t block_bytes, std::size_t cached_blocks);
  BlockCache(const BlockCache&) = delete;
  ~BlockCache();

  /// The block's bytes, until the next call.
  std::byte* get(std::size_t block, bool will_change) {
    const std::size_t index = places_[block].slot != none ? places_[block].slot : load(block);
    slots_[index].was_used = true;
    slots_[index].has_changed |= will_change;
    return bytes_of(index);
  }

  Traffic traffic() const { return traffic_; }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  struct Place {
    std::size_t slot = none;
    bool is_in_pool = false;
  };
  struct Slot {
    std::size_t block = none;
    bool was_used = false;
    bool has_changed = false;
  };

  std::size_t load(std::size_t block);
  std::size_t vacate_a_slot();
  std::byte* bytes_of(std::size_t slot) { return &cache_[slot * block_bytes_]; }
  std::string key_of(std::size_t block) const { return prefix_ + std::to_string(block); }

  const perdure::Pool& pool_;
  const std::string prefix_;
  const std::size_t block_bytes_;
  std::vector<Place> places_;
  std::vector<Slot> slots_;
  std::vector<std::byte> cache_;
  std::size_t hand_ = 0;
  Traffic traffic_;
};

}  // namespace workloads
