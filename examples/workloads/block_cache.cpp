#include "block_cache.hpp"

#include <cstdio>
#include <cstring>
#include <utility>

namespace workloads {

BlockCache::BlockCache(const perdure::Pool& pool, std::string prefix, std::size_t blocks,
                       std::size_t block_bytes, std::size_t cached_blocks)
    : pool_(pool),
      prefix_(std::move(prefix)),
      block_bytes_(block_bytes),
      places_(blocks),
      slots_(cached_blocks),
      cache_(cached_blocks * block_bytes) {}

BlockCache::~BlockCache() {
  try {
    for (std::size_t block = 0; block < places_.size(); ++block) {
      if (places_[block].is_in_pool) pool_.remove(key_of(block));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-workloads: %s* is left behind: %s\n", prefix_.c_str(),
                 error.what());
  }
}

std::size_t BlockCache::load(std::size_t block) {
  const std::size_t index = vacate_a_slot();
  if (places_[block].is_in_pool) {
    pool_.open(key_of(block)).read(0, bytes_of(index), block_bytes_);
    traffic_ += {1, block_bytes_};
  } else {
    std::memset(bytes_of(index), 0, block_bytes_);
  }
  slots_[index].block = block;
  return places_[block].slot = index;
}

/// The clock algorithm: the first slot that hasn't been used since the hand last passed it.
std::size_t BlockCache::vacate_a_slot() {
  do {
    hand_ = (hand_ + 1) % slots_.size();
  } while (std::exchange(slots_[hand_].was_used, false));

  Slot& slot = slots_[hand_];
  if (slot.has_changed) {
    pool_.put(key_of(slot.block), bytes_of(hand_), block_bytes_);
    places_[slot.block].is_in_pool = true;
    traffic_ += {1, block_bytes_};
  }
  if (slot.block != none) places_[slot.block].slot = none;
  slot = {};
  return hand_;
}

}  // namespace workloads
