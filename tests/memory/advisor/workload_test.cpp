#include "made_up.hpp"
#include "memory/advisor/experiment.hpp"
#include "memory/advisor/exploration.hpp"
#include "memory/advisor/features.hpp"
#include "memory/advisor/sensitivity.hpp"

namespace perdure::advisor {
namespace {

using testing::HasSubstr;

Workload grid_and_index() {
  return made_up_workload("heat",
                          {made_up_region("grid", 800, 1000), made_up_region("index", 200, 40)});
}

TEST(Signature, TrafficIsInterpolatedAndNeverExtrapolatedDownwards) {
  const Region region = made_up_region("grid", 800, 1000);
  EXPECT_EQ(traffic_at(region, 1)->remote_faults, 0);
  EXPECT_EQ(traffic_at(region, 0.99)->remote_faults, 250);
  EXPECT_DOUBLE_EQ(traffic_at(region, 0.6)->remote_faults, 400);
  EXPECT_EQ(traffic_at(region, 0.25)->remote_faults, 750);
  EXPECT_FALSE(traffic_at(region, 0.2));
}

TEST(Signature, RefaultsPlaceTheCliffBetweenTwoShares) {
  Region region = made_up_region("grid", 800, 1000);
  region.curve[2].refaults.resize(32);
  region.curve[2].refaults[3] = 250;  // It fits with an eighth more.
  EXPECT_DOUBLE_EQ(traffic_at(region, 0.3)->remote_faults, 750);
  EXPECT_DOUBLE_EQ(traffic_at(region, 0.4)->remote_faults, 500);
}

TEST(Signature, RegionsAddUp) {
  const Workload workload = grid_and_index();
  EXPECT_EQ(traffic_at(workload, {0.5, 0.25})->remote_faults, 530);
  EXPECT_EQ(freed_bytes(workload, {0.5, 0.25}), 550U);
  EXPECT_EQ(pooled_bytes(workload, {0.5, 1}), 800U);
}

TEST(Signature, NeitherUntouchedMemoryNorTheSmallestCacheIsFreed) {
  Workload workload = grid_and_index();
  workload.regions[0].untouched = 300;
  workload.regions[1].least_cache = 200;
  EXPECT_EQ(workload.used(), 700U);
  EXPECT_EQ(freed_bytes(workload, {0.5, 0.25}), 100U);
  EXPECT_EQ(freed_bytes(workload, {0.75, 0.25}), 0U);
  EXPECT_EQ(pooled_bytes(workload, {0.5, 0.25}), 800U);
}

TEST(Shares, AreWrittenAsForFarRegions) {
  const Workload workload = grid_and_index();
  EXPECT_EQ(*parse_shares(workload, "25%"), (Shares{0.25, 0.25}));
  EXPECT_EQ(*parse_shares(workload, "index=0.5"), (Shares{1, 0.5}));
  EXPECT_EQ(*parse_shares(workload, " grid = 0.1, *=0.5"), (Shares{0.1, 0.5}));
  EXPECT_EQ(format_shares(workload, {0.5, 0.5}), "0.5");
  EXPECT_EQ(format_shares(workload, {0.25, 1}), "grid=0.25,index=1");
  EXPECT_THAT(complaint(parse_shares(workload, "gird=0.5")), HasSubstr("nearest is grid"));
  for (const char* text : {"", "0,5", "1.5", "-0.1", "nan", "grid=", "grid=0.5,"}) {
    EXPECT_THAT(complaint(parse_shares(workload, text)), HasSubstr("not a share")) << text;
  }
}

TEST(Sensitivity, GoesByWhatCostsMore) {
  EXPECT_EQ(classify({2, 5, 3}), Sensitivity::latency_bound);
  EXPECT_EQ(classify({2, 2.1, 2.3}), Sensitivity::bandwidth_bound);
  EXPECT_EQ(classify({2, 2.15, 1.9}), Sensitivity::insensitive);
}

TEST(Estimate, GrowsWithLatencyLoadAndANarrowerLink) {
  const Workload workload = grid_and_index();
  const auto on = [&](Link link) {
    return estimate_slowdown(*situation_of(workload, {0.5, 1}, link));
  };
  EXPECT_EQ(estimate_slowdown(*situation_of(workload, {1, 1}, {1e-3, 1e6})), 1);
  EXPECT_NEAR(on({1e-3, 0}) - on({}), 500 * 1e-3, 1e-9);
  EXPECT_GT(on({0, 1e8}), on({0, 1e9}));
  EXPECT_GT(on({0, 1e8, 5e7}), on({0, 1e8}));
}

TEST(Exploration, StaysWithinTheProfileAndAvoidsHopelessRuns) {
  const Workload workload =
      made_up_workload("kv", {made_up_region("hot", mib, 1e7), made_up_region("cold", mib, 10)});
  const std::vector<Question> runs = draw_runs(workload, {}, 30, 1);
  ASSERT_EQ(runs.size(), 30U);
  int hopeless = 0;
  for (const Question& run : runs) {
    EXPECT_TRUE(traffic_at(workload, run.shares));
    EXPECT_GT(freed_bytes(workload, run.shares), 0U);
    hopeless += run.shares[0] < 1;
  }
  EXPECT_LE(hopeless, 3);
  EXPECT_EQ(draw_runs(workload, {}, 30, 1).back().shares, runs.back().shares);
}

TEST(Timing, IsRepeatedWhileTheSlowdownMayBeNearALimit) {
  EXPECT_TRUE(needs_another_run({1.8}, 1));
  EXPECT_TRUE(needs_another_run({1.8, 1.1, 1.9, 1.2}, 1));
  EXPECT_FALSE(needs_another_run({1.8, 1.1, 1.9, 1.2, 1.1}, 1));
  EXPECT_FALSE(needs_another_run({1.8, 1.5}, 1));
  EXPECT_FALSE(needs_another_run({2.5}, 1));
}

}  // namespace
}  // namespace perdure::advisor
