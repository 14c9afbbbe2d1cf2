#include "memory/advisor/placement.hpp"

#include "made_up.hpp"
#include "memory/advisor/pricing.hpp"

namespace perdure::advisor {
namespace {

/// A miss costs 100 us, and as much again for each 100 MB/s of load.
Result<std::vector<Forecast>> by_misses(const std::vector<Question>& questions) {
  std::vector<Forecast> forecasts;
  for (const Question& one : questions) {
    const double faults = traffic_at(*one.workload, one.shares)->remote_faults;
    const double slowdown = 1 + faults * 1e-4 * (1 + one.link.load / 1e8);
    const bool is_strange = one.workload->name == "strange" && faults > 0;
    forecasts.push_back({slowdown, slowdown, is_strange ? "never seen" : ""});
  }
  return forecasts;
}

constexpr Link idle_link{.bandwidth = 1e9};

TEST(Placement, MovesEachRegionAsFarAsTheLimitAllows) {
  const Workload workload =
      made_up_workload("kv", {made_up_region("hot", gib, 1e5), made_up_region("warm", gib, 2500),
                              made_up_region("cold", gib, 10)});
  EXPECT_EQ(place({{&workload, 1.15}}, idle_link, by_misses)->at(0).shares, (Shares{1, 0.5, 0.25}));
  EXPECT_EQ(place({{&workload, 1.01}}, idle_link, by_misses)->at(0).shares, (Shares{1, 1, 0.25}));
  const Link busy{.bandwidth = 1e9, .load = 1e8};
  EXPECT_EQ(place({{&workload, 1.15}}, busy, by_misses)->at(0).shares, (Shares{1, 0.75, 0.25}));
}

TEST(Placement, SpendsALimitOnTheRegionThatFreesMost) {
  const Workload workload = made_up_workload(
      "kv", {made_up_region("small", mib, 1900), made_up_region("big", gib, 1900)});
  EXPECT_EQ(place({{&workload, 1.15}}, idle_link, by_misses)->at(0).shares, (Shares{1, 0.25}));
}

TEST(Placement, KeepsOneLocalWhoseTrafficWouldTakeAnotherOverItsLimit) {
  const Workload tight = made_up_workload("tight", {made_up_region("all", 10 * gib, 1900)});
  const Workload noisy = made_up_workload("noisy", {made_up_region("all", gib, 1e5)});
  EXPECT_GT(place({{&noisy, 100}}, idle_link, by_misses)->at(0).freed(), 0U);
  const auto both = *place({{&noisy, 100}, {&tight, 1.15}}, idle_link, by_misses);
  EXPECT_EQ(both[0].shares, Shares{1});
  EXPECT_EQ(both[0].reason, "the link has no room for its traffic");
  EXPECT_EQ(both[1].shares, Shares{0.25});
}

TEST(Placement, CountsTheOthersTrafficAsLoadAndNeverFillsTheLink) {
  const Workload noisy = made_up_workload("noisy", {made_up_region("all", gib, 1e5)});
  const Link link{.bandwidth = 6e8, .load = 1e7};
  const auto placed = *place({{&noisy, 1e3}, {&noisy, 1e3}}, link, by_misses);
  EXPECT_EQ(placed[0].freed() + placed[1].freed(), gib + gib / 4);
  EXPECT_DOUBLE_EQ(placed[0].link.load, link.load + placed[1].traffic);
  EXPECT_DOUBLE_EQ(placed[1].link.load, link.load + placed[0].traffic);
}

TEST(Placement, LeavesLocalWhatIsInDoubtOrTooSlowAndSaysWhy) {
  const Workload strange = made_up_workload("strange", {made_up_region("all", gib, 1)});
  const Workload slow = made_up_workload("slow", {made_up_region("all", gib, 4e4)});
  const auto placed = *place({{&strange}, {&slow}}, idle_link, by_misses);
  EXPECT_EQ(placed[0].freed() + placed[1].freed(), 0U);
  EXPECT_EQ(placed[0].reason, "never seen");
  EXPECT_EQ(placed[1].reason, "the mildest step may take 2.00x");
}

TEST(Placement, MovesNoRegionThatWouldFreeNothing) {
  Workload idle = made_up_workload("idle", {made_up_region("all", gib, 0)});
  idle.regions[0].untouched = gib;
  const Placed placed = place({{&idle}}, idle_link, by_misses)->at(0);
  EXPECT_EQ(placed.shares, Shares{1});
  EXPECT_EQ(placed.reason, "what it uses fits into the smallest cache");
}

Market three_dimms() { return {{{32 * gib, 96}, {64 * gib, 256}, {128 * gib, 1100}}, 16}; }

TEST(Pricing, SavesTheStepToSmallerDimmsLessThePool) {
  const Bill bill = *price(three_dimms(), {1024 * gib, 512 * gib, 600 * gib});
  EXPECT_EQ(bill.before.price(), 16 * 256);
  EXPECT_EQ(bill.after.price(), 16 * 96);
  EXPECT_EQ(bill.saving(), 16 * (256 - 96) - 600 * 3);
}

TEST(Pricing, ScalesTheWorkloadsToANodeAndMayBeALoss) {
  Market market = three_dimms();
  market.node_memory = 256 * gib;
  EXPECT_EQ(price(market, {400, 100, 200})->saving(), 2 * 96 - 128 * 3);
  market.pool_price_per_gib = 0;
  EXPECT_EQ(price(market, {400, 100, 200})->saving(), 2 * 96);
  EXPECT_EQ(price(market, {400, 1, 200})->saving(), 0);
}

TEST(Pricing, RefusesMemoryThatNoDimmsCanHold) {
  EXPECT_THAT(complaint(price(three_dimms(), {4096 * gib, 0, 0})),
              testing::HasSubstr("4 TiB doesn't fit into 16 slots"));
}

}  // namespace
}  // namespace perdure::advisor
