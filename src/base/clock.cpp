#include "base/clock.hpp"

#include <thread>

namespace perdure {
namespace {

class RealClock final : public Clock {
 public:
  Instant now() override { return std::chrono::steady_clock::now(); }
  WallTime wall() override { return std::chrono::system_clock::now(); }
  void sleep(Duration duration) override { std::this_thread::sleep_for(duration); }
};

}  // namespace

Clock& real_clock() {
  static auto* const clock = new RealClock;  // Never destroyed: threads may use it during exit.
  return *clock;
}

}  // namespace perdure
