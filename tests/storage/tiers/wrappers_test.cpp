#include <gmock/gmock.h>

#include <thread>

#include "ground.hpp"
#include "storage/tiers/bounded_tier.hpp"
#include "storage/tiers/capped_tier.hpp"
#include "storage/tiers/directory_tier.hpp"
#include "storage/tiers/metered_tier.hpp"
#include "support/fake_clock.hpp"
#include "tier_conformance.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class WrappedUnderTest final : public TierUnderTest {
 public:
  WrappedUnderTest() {
    tier_ = std::make_unique<CappedTier>(std::move(tier_), clock_,
                                         BandwidthCap{25'000'000, ground_.path("cap")});
    tier_ = std::make_unique<BoundedTier>(
        std::move(tier_), clock_,
        Capacity{gib, "1 GiB", [](const std::string&) { return true; }, ground_.path("space")});
    tier_ =
        std::make_unique<MeteredTier>(std::move(tier_), clock_, Metering{ground_.path("speed")});
  }
  Tier& tier() override { return *tier_; }

 private:
  Ground ground_{std::nullopt};
  FakeClock clock_;
  std::unique_ptr<Tier> tier_ = make_directory_tier(ground_.files(), ground_.path("new/tier"));
};

INSTANTIATE_TEST_SUITE_P(Wrapped, TierConformance,
                         ::testing::Values(TierKind{
                             "CappedBoundedAndMetered",
                             [] { return std::make_unique<WrappedUnderTest>(); }}),
                         ::testing::PrintToStringParamName());

TEST(SpeedModel, InterpolatesBetweenNumbersOfWritersAndIsLevelBeyondThem) {
  SpeedModel model;
  EXPECT_EQ(model.total(1), std::nullopt);
  model.set(1, 100);
  model.set(4, 300);
  EXPECT_EQ(model.total(1), 100);
  EXPECT_EQ(model.total(2), 200);
  EXPECT_EQ(model.total(4), 300);
  EXPECT_EQ(model.total(10'000), 300);
}

TEST(SpeedModel, AChangeOfTheTierMovesTheWholeCurve) {
  SpeedModel model;
  model.set(1, 1000);
  model.set(4, 2000);
  for (int sample = 0; sample < 4; ++sample) model.observe({16 * mib, 1, 25, 25});
  EXPECT_NEAR(*model.total(1), 25, 1);
  EXPECT_NEAR(*model.total(4), 50, 2);
}

TEST(SpeedModel, AChangeOfWritersShapesTheCurve) {
  SpeedModel model;
  model.set(1, 100);
  for (int round = 0; round < 5; ++round) {
    model.observe({16 * mib, 8, 50, 50});
    model.observe({16 * mib, 1, 100, 100});
  }
  EXPECT_NEAR(*model.total(1), 100, 1);
  EXPECT_NEAR(*model.total(8), 400, 4);
}

TEST(SpeedModel, AWideRangeOnlyCorrectsAnEstimateOutsideIt) {
  SpeedModel model;
  model.observe({gib, 1, 10, 1000});
  EXPECT_EQ(model.total(1), std::nullopt);
  model.set(1, 100);
  model.observe({gib, 1, 10, 1000});
  EXPECT_EQ(model.total(1), 100);
  model.observe({gib, 1, 200, 1000});
  EXPECT_DOUBLE_EQ(*model.total(1), 200);
}

/// A tier that stores nothing, and takes its time on a fake clock.
class Device final : public TierWrapper {
 public:
  struct Traits {
    double speed = 100e6;
    std::uint64_t buffer_bytes = 0;  ///< What it may still be writing when an append returns.
    Duration latency{0};             ///< Of a commit.
  };

  Device(FakeClock& clock, const Traits& traits)
      : TierWrapper(nullptr), clock_(clock), traits_(traits) {}

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string&, const PutOptions&) override {
    return std::make_unique<Writer>(*this);
  }

 private:
  struct Writer final : ObjectWriter {
    explicit Writer(Device& of) : device(of) {}
    Status append(ByteView bytes) override {
      device.done_ = std::max(device.done_, device.clock_.now()) + device.time_of(bytes.size());
      device.clock_.advance(10us);
      device.wait_until(device.done_ - device.time_of(device.traits_.buffer_bytes));
      return {};
    }
    Status commit() override {
      device.wait_until(device.done_);
      device.clock_.advance(device.traits_.latency);
      return {};
    }

    Device& device;
  };

  Duration time_of(std::uint64_t bytes) const {
    return Duration(static_cast<Duration::rep>(1e9 * static_cast<double>(bytes) / traits_.speed));
  }
  void wait_until(Instant time) { clock_.advance(std::max(time - clock_.now(), Duration::zero())); }

  FakeClock& clock_;
  const Traits& traits_;
  Instant done_;
};

class Wrappers : public ::testing::Test {
 protected:
  /// Each stands for a process of its own, since it has its own mapping of the state.
  CappedTier capped(std::uint64_t cap, Clock& own_clock, const std::string& folder = "") {
    return {std::make_unique<Device>(clock, device),
            own_clock,
            {cap, sandbox.memory() + folder + "/cap", 4}};
  }
  MeteredTier metered(std::uint64_t cap = 0) {
    return {std::make_unique<Device>(clock, device), clock, {sandbox.memory() + "/speed", cap}};
  }

  void append(ObjectWriter& object, std::uint64_t bytes, std::uint64_t step = mib,
              Duration pause = {}) {
    for (std::uint64_t done = 0; done < bytes; done += step) {
      ASSERT_OK(object.append(ByteView(data).first(step)));
      clock.advance(pause);
    }
  }

  /// Returns the speed, in bytes per second.
  double put(Tier& tier, std::uint64_t bytes, std::uint64_t step = mib, Duration pause = {}) {
    const Instant start = clock.now();
    const auto object = *tier.begin_put("object", {});
    append(*object, bytes, step, pause);
    EXPECT_OK(object->commit());
    return static_cast<double>(bytes) / to_seconds(clock.now() - start);
  }

  Sandbox sandbox;
  FakeClock clock;
  Device::Traits device;
  Bytes data = Bytes(4 * mib);
};

TEST_F(Wrappers, ACapIsAccurateThoughWritingAndHashingTakeTime) {
  device.speed = 2e9;
  for (const double cap : {25e6, 1e9}) {
    for (const std::uint64_t step : {mib, 4 * mib}) {
      CappedTier tier = capped(static_cast<std::uint64_t>(cap), clock);
      clock.advance(1h);
      EXPECT_NEAR(put(tier, 64 * mib, step, 300us) / cap, 1, 0.01) << cap << ' ' << step;
    }
  }
}

TEST_F(Wrappers, ACapIsSharedAndRecordsDoNotQueue) {
  device.speed = 1e12;
  // The first process is in the middle of its turn for as long as the second's clock says so.
  FakeClock second_clock;
  CappedTier first = capped(mib, clock);
  CappedTier second = capped(mib, second_clock);
  put(first, 4 * mib);
  EXPECT_OK(second.put("hold", ByteView(data).first(100)));
  EXPECT_LT(second_clock.now(), Instant(1ms));
  EXPECT_OK(second.put("pack", ByteView(data).first(mib)));
  EXPECT_NEAR(to_seconds(second_clock.now().time_since_epoch()), 5, 0.01);
}

TEST_F(Wrappers, AQueueFromAnotherClockIsIgnored) {
  FakeClock after_reboot;
  CappedTier before = capped(mib, clock);
  CappedTier after = capped(mib, after_reboot);
  clock.advance(100h);
  put(before, mib);
  EXPECT_OK(after.put("pack", ByteView(data).first(mib)));
  EXPECT_LT(after_reboot.now(), Instant(1100ms));
}

TEST_F(Wrappers, WithoutAFileEachProcessTakesItsShareOfTheCap) {
  CappedTier tier = capped(4'000'000, clock, "/missing");
  EXPECT_NEAR(put(tier, 4 * mib), 1e6, 1e4);
  EXPECT_THAT(files_below(sandbox.memory()), ::testing::IsEmpty());
}

TEST_F(Wrappers, TheEstimateFollowsTheTierWithinOneObjectAndReachesOtherProcesses) {
  device = {400e6, 16 * mib};
  MeteredTier tier = metered();
  MeteredTier other = metered();
  EXPECT_EQ(other.speed(), std::nullopt);
  const auto object = *tier.begin_put("object", {});
  for (const double speed : {400e6, 25e6, 400e6}) {
    device.speed = speed;
    append(*object, 96 * mib);
    EXPECT_NEAR(other.speed().value_or(0) / speed, 1, 0.1) << speed;
  }
  EXPECT_OK(object->commit());
  EXPECT_NEAR(other.speed().value_or(0) / 400e6, 1, 0.1);
}

TEST_F(Wrappers, APageCacheDoesNotPassForTheTier) {
  device = {50e6, 100 * gib};
  MeteredTier tier = metered();
  for (const bool is_first : {true, false}) {
    const auto object = *tier.begin_put("object", {});
    append(*object, 256 * mib);
    EXPECT_NEAR(tier.speed().value_or(0), is_first ? 0 : 50e6, 1e6);
    EXPECT_OK(object->commit());
    EXPECT_NEAR(tier.speed().value_or(0), 50e6, 1e6);
  }
}

TEST_F(Wrappers, SmallObjectsAndIdleWritersLeaveTheEstimateAlone) {
  device = {200e6, 16 * mib, 50ms};
  MeteredTier tier = metered();
  put(tier, mib);
  put(tier, 128 * mib, mib, 1s);
  EXPECT_EQ(tier.speed(), std::nullopt);
  tier.set_measured(1, 200e6, Buffering::bounded);
  for (int count = 0; count < 50; ++count) put(tier, mib);
  put(tier, 128 * mib, mib, 1s);
  EXPECT_NEAR(tier.speed().value_or(0), 200e6, 1e6);
}

TEST_F(Wrappers, OtherThreadsCountAsWritersOnlyWhileTheyWrite) {
  MeteredTier tier = metered(1000);
  const auto own = *tier.begin_put("own", {});
  const auto other = *tier.begin_put("other", {});
  append(*own, mib);
  EXPECT_EQ(tier.speed(), 1000);
  std::thread([&] { append(*other, mib); }).join();
  EXPECT_EQ(tier.speed(), 500);
  clock.advance(1s);
  EXPECT_EQ(tier.speed(), 1000);
}

TEST_F(Wrappers, AnEstimateOutlivesItsFile) {
  MeteredTier tier = metered();
  tier.set_measured(1, 100e6, Buffering::bounded);
  ASSERT_OK(real_file_system().remove_file(sandbox.memory() + "/speed"));
  put(tier, mib);
  EXPECT_EQ(metered().speed(), 100e6);
}

}  // namespace
}  // namespace perdure
