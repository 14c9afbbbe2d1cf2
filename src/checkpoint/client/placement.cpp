#include "checkpoint/client/placement.hpp"

#include <algorithm>

namespace perdure {
namespace {

/// Predictions are rough, and a spilled chunk is written twice, so a spill must win clearly.
constexpr double margin = 1.25;
/// A tier that hasn't been measured is tried where a hard disk would do, and so gets measured.
constexpr double assumed_speed = 100e6;

std::optional<std::size_t> first_with_room(std::uint64_t bytes, std::span<const SpillFacts> tiers) {
  for (std::size_t index = 0; index < tiers.size(); ++index) {
    if (tiers[index].room >= bytes) return index;
  }
  return std::nullopt;
}

std::optional<std::size_t> quickest_within(double seconds, std::uint64_t bytes,
                                           std::span<const SpillFacts> tiers) {
  std::optional<std::size_t> best;
  for (std::size_t index = 0; index < tiers.size(); ++index) {
    const double takes =
        margin * static_cast<double>(bytes) / tiers[index].speed.value_or(assumed_speed);
    if (tiers[index].room < bytes || takes >= seconds) continue;
    seconds = takes;
    best = index;
  }
  return best;
}

}  // namespace

std::optional<std::size_t> place_chunks(Placement policy, const ShortageFacts& shortage,
                                        std::span<const SpillFacts> tiers) {
  if (policy == Placement::wait) return std::nullopt;
  if (policy == Placement::fastest || shortage.flush_speed == 0.0) {
    return first_with_room(shortage.bytes, tiers);
  }
  // Waiting soon shows how fast the flush is.
  if (!shortage.flush_speed) return std::nullopt;
  const auto useful = static_cast<double>(std::min(shortage.left, shortage.unflushed));
  return quickest_within(useful / *shortage.flush_speed, shortage.bytes, tiers);
}

bool should_bypass_staging(Placement policy, std::uint64_t bytes,
                           std::optional<Duration> until_free, std::span<const SpillFacts> tiers) {
  if (policy == Placement::wait) return false;
  if (policy == Placement::fastest) return first_with_room(bytes, tiers).has_value();
  return until_free && quickest_within(to_seconds(*until_free), bytes, tiers);
}

}  // namespace perdure
