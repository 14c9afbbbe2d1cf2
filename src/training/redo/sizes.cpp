#include "training/redo/sizes.hpp"

#include <algorithm>

#include "base/file_system.hpp"

namespace perdure::tables {

Sizes sizes_for(const Layout& layout, std::uint64_t log_bytes) {
  const std::uint64_t tables = total_entry_bytes(layout);
  const std::uint64_t log = log_bytes != 0 ? log_bytes : std::clamp(tables / 2, 16 * mib, 2 * gib);
  // Each segment may be held open, so there are a few hundred at most. What is moved out of a piece
  // takes whole blocks, so that is several.
  return {log, std::clamp(std::max(log / 16, tables / 128), 32 * kib, 4 * gib),
          std::clamp(round_down(log / 64, direct_alignment), 32 * kib, 4 * mib)};
}

std::set<std::uint32_t> choose_victims(std::vector<SegmentUse> segments, const Sizes& sizes) {
  std::uint64_t taken = 0;
  std::uint64_t live = 0;
  for (SegmentUse& segment : segments) {
    // So that the small ones, which each open leaves, don't pile up.
    segment.size = std::max(segment.size, sizes.segment / 2);
    taken += segment.size;
    live += segment.live;
  }
  std::ranges::stable_sort(segments, {}, [](const SegmentUse& segment) {
    return static_cast<double>(segment.live) / static_cast<double>(segment.size);
  });
  std::set<std::uint32_t> victims;
  std::uint64_t moved = 0;
  for (const SegmentUse& segment : segments) {
    if (taken <= 2 * live || (moved > 0 && moved + segment.live > sizes.log * 3 / 8)) break;
    victims.insert(segment.number);
    moved += segment.live;
    taken -= segment.size - std::min(segment.size, segment.live);
  }
  return victims;
}

}  // namespace perdure::tables
