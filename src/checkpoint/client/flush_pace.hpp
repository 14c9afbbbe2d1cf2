#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace perdure {

/// Predicts how a rank's flushes to one tier are getting on. They run one after another. The last
/// one is the best guide, since it shows what reuse and compression make of this application's
/// data.
class FlushPace {
 public:
  void note_ended(std::uint64_t bytes, Instant submitted, Instant now) {
    const double seconds = to_seconds(now - started(submitted));
    if (seconds > 0 && bytes > 0) speed_ = static_cast<double>(bytes) / seconds;
    last_ended_ = now;
  }

  /// In the application's bytes per second. `tier_speed` stands in until a flush has ended.
  std::optional<double> speed(std::optional<double> tier_speed) const {
    return speed_ ? speed_ : tier_speed;
  }

  /// How many of its bytes the flush in progress has left. One that is late is taken to need as
  /// long again as it is late by.
  std::uint64_t bytes_left(std::uint64_t bytes, Instant submitted, Instant now,
                           double speed) const {
    const double left = static_cast<double>(bytes) - speed * to_seconds(now - started(submitted));
    return static_cast<std::uint64_t>(std::min(left < 0 ? -left : left, 1e18));
  }

 private:
  Instant started(Instant submitted) const { return std::max(submitted, last_ended_); }

  std::optional<double> speed_;
  Instant last_ended_;
};

}  // namespace perdure
