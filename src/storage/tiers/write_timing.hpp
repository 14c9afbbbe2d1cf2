#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "storage/tiers/speed_model.hpp"

namespace perdure {

/// Whether a tier's appends wait for the device once a few buffers are full, or leave most of the
/// work to the commit, as they do in a page cache.
enum class Buffering : std::uint8_t { unknown, bounded, unbounded };

/// What one whole object shows of that.
Buffering judge_buffering(std::uint64_t bytes, Duration appending, Duration committing);

/// Turns the times of one object's calls into samples of its tier's speed.
class WriteTiming {
 public:
  struct Call {
    Instant start;
    Instant end;
    double writers = 1;  ///< With this one.
  };

  explicit WriteTiming(Buffering buffering) : buffering_(buffering) {}

  std::optional<SpeedSample> appended(std::uint64_t bytes, const Call& call);
  std::optional<SpeedSample> committed(const Call& call);
  Buffering buffering() const { return buffering_; }

 private:
  struct Stretch {
    void add(std::uint64_t count, const Call& call);
    SpeedSample sample() const;

    std::uint64_t bytes = 0;
    std::optional<Instant> start;
    Instant end;
    Duration busy{0};
    double writer_seconds = 0;
  };

  Buffering buffering_;
  Stretch whole_;
  Stretch window_;
  bool windows_told_all_ = false;
};

}  // namespace perdure
