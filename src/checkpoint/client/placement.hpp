#pragma once

// What to do when staging is full: wait for the flush to free memory, or spill to another tier.

#include <cstdint>
#include <optional>
#include <span>

#include "base/settings.hpp"

namespace perdure {

/// A tier that takes what staging can't.
struct SpillFacts {
  std::uint64_t room = 0;
  std::optional<double> speed;  ///< Bytes per second, for the writers that there would be.
};

struct ShortageFacts {
  std::uint64_t bytes = 0;            ///< What would be spilled now.
  std::uint64_t left = 0;             ///< Of the checkpoint, those included.
  std::uint64_t unflushed = 0;        ///< In staging: the work that the flush has in hand.
  std::optional<double> flush_speed;  ///< Bytes per second; 0 if there is no flush.
};

/// In the middle of a checkpoint: the tier to spill the next bytes to, or nothing to wait.
///
/// The flush goes on during a spill, so a spill gains its bytes for nothing if it ends before the
/// flush has made room for all the rest, and before the flush has run out of work. Then the
/// application is blocked for less long, and the version is complete no later.
std::optional<std::size_t> place_chunks(Placement policy, const ShortageFacts& shortage,
                                        std::span<const SpillFacts> tiers);

/// At the start of a checkpoint of `bytes`, with every slot being flushed: whether to do without
/// one, rather than wait about `until_free` for the first.
bool should_bypass_staging(Placement policy, std::uint64_t bytes,
                           std::optional<Duration> until_free, std::span<const SpillFacts> tiers);

}  // namespace perdure
