#include "checkpoint/staging/budget.hpp"

#include <algorithm>

namespace perdure {
namespace {

std::uint64_t above_reserve(std::uint64_t free, std::uint64_t total) {
  return free - std::min({free, total / 8, 4 * gib});
}

}  // namespace

std::uint64_t configured_staging(std::optional<std::uint64_t> staging_size, bool is_only_tier,
                                 const MemoryFacts& memory) {
  if (!staging_size) return is_only_tier ? memory.limit_bytes : memory.limit_bytes / 4;
  // Headers and manifests ride on top, so that twice a checkpoint's size holds two of them.
  const std::uint64_t size = std::min<std::uint64_t>(*staging_size, INT64_MAX);
  return size + std::min(size / 16, 8 * mib);
}

std::uint64_t obtainable_staging(const VolumeFacts& shared_memory, const MemoryFacts& memory) {
  const std::uint64_t headroom = above_reserve(memory.headroom_bytes, memory.limit_bytes);
  if (shared_memory.total_bytes == 0) return headroom;  // Mounted without a size.
  return std::min(headroom, above_reserve(shared_memory.free_bytes, shared_memory.total_bytes));
}

}  // namespace perdure
