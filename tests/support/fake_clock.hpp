#pragma once

#include <atomic>

#include "base/clock.hpp"

namespace perdure {

/// A clock that moves only when it is told to, or when someone sleeps on it.
class FakeClock final : public Clock {
 public:
  Instant now() override { return Instant(elapsed()); }
  WallTime wall() override { return start + elapsed(); }
  void sleep(Duration duration) override { advance(duration); }

  void advance(Duration duration) { elapsed_ns_ += duration.count(); }

 private:
  static constexpr WallTime start{std::chrono::seconds(1'700'000'000)};

  Duration elapsed() const { return Duration(elapsed_ns_.load()); }

  std::atomic<Duration::rep> elapsed_ns_ = 0;
};

}  // namespace perdure
