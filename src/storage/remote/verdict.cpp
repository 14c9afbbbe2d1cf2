#include "storage/remote/verdict.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace perdure::remote {

Verdict judge(const std::vector<View>& views, std::uint32_t needed) {
  struct Write {
    Piece piece;
    std::uint32_t indices = 0;
    bool is_settled = false;
  };
  std::map<Stamp, Write, std::greater<>> writes;
  for (const View& view : views) {
    for (const Sighting& sighting : view.sightings) {
      Write& write = writes[sighting.piece.stamp];
      write.piece = sighting.piece;
      write.indices |= 1U << sighting.piece.index;
      write.is_settled = write.is_settled || sighting.is_settled;
    }
  }
  const bool is_sure = std::ranges::all_of(views, &View::has_answered) ||
                       std::ranges::count_if(views, &View::knows_name) >= needed;
  // Unless it takes most of the pools, those that are silent may have a later write.
  if (!is_sure && 2 * std::size_t{needed} <= views.size()) return {Verdict::Kind::unknown};
  for (const auto& [stamp, write] : writes) {
    if (write.piece.is_removal) {
      if (write.is_settled) return {Verdict::Kind::absent, write.piece};
      continue;
    }
    const auto pieces = static_cast<std::uint32_t>(std::popcount(write.indices));
    if (pieces >= write.piece.data) return {Verdict::Kind::present, write.piece, pieces};
    if (write.is_settled) return {Verdict::Kind::lost, write.piece, pieces};
  }
  return {is_sure ? Verdict::Kind::absent : Verdict::Kind::unknown};
}

std::uint64_t highest_version(const std::vector<View>& views) {
  std::uint64_t highest = 0;
  for (const View& view : views) {
    for (const Sighting& one : view.sightings) highest = std::max(highest, one.piece.version);
  }
  return highest;
}

Stamp next_stamp(const std::vector<View>& views, WallTime now, std::uint64_t writer) {
  auto counter =
      static_cast<std::uint64_t>(std::max<std::int64_t>(1, now.time_since_epoch().count()));
  for (const View& view : views) {
    for (const Sighting& sighting : view.sightings) {
      counter = std::max(counter, sighting.piece.stamp.counter + 1);
    }
  }
  return {counter, writer};
}

}  // namespace perdure::remote
