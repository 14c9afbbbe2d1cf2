#include "checkpoint/staging/slot_policy.hpp"

#include <algorithm>
#include <optional>

namespace perdure {
namespace {

using Action = SlotChoice::Action;

/// Slots beyond the depth that a rank may take, so as not to wait for the others.
constexpr std::size_t lead_slots = 2;
constexpr std::size_t burst_slots = 14;
constexpr std::uint64_t least_useful_room = 64 * 1024;

/// The smallest spare that is large enough, or else the largest.
std::optional<std::size_t> best_spare(std::span<const SlotFacts> slots, std::uint64_t size) {
  std::optional<std::size_t> best;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    if (slots[index].standing != SlotStanding::spare) continue;
    const std::uint64_t candidate = slots[index].size;
    if (!best || (slots[*best].size < size ? candidate > slots[*best].size
                                           : candidate >= size && candidate < slots[*best].size)) {
      best = index;
    }
  }
  return best;
}

std::optional<std::size_t> oldest(std::span<const SlotFacts> slots, SlotStanding standing,
                                  bool must_count) {
  for (std::size_t index = 0; index < slots.size(); ++index) {
    if (slots[index].standing == standing && (slots[index].counts || !must_count)) return index;
  }
  return std::nullopt;
}

}  // namespace

SlotChoice choose_slot(std::span<const SlotFacts> slots, const SlotRequest& request) {
  if (const auto spare = best_spare(slots, request.size)) return {Action::reuse, *spare};

  const auto held = static_cast<std::size_t>(
      std::count_if(slots.begin(), slots.end(), [](const SlotFacts& slot) { return slot.counts; }));
  const bool fits = request.room >= request.size;
  if (held < request.depth && fits) return {Action::create};

  if (const auto own = oldest(slots, SlotStanding::expendable, true)) return {Action::reuse, *own};
  const bool can_wait = request.may_wait && oldest(slots, SlotStanding::busy, false);
  const std::size_t extra = request.absorb_bursts ? burst_slots : can_wait ? 0 : lead_slots;
  if (fits && held - request.depth < extra) return {Action::create};

  if (const auto any = oldest(slots, SlotStanding::expendable, false)) return {Action::reuse, *any};
  if (can_wait) return {Action::wait_for_flush};
  if (request.may_ask_others) return {Action::ask_others};
  return {fits || request.room >= least_useful_room ? Action::create : Action::go_without};
}

}  // namespace perdure
