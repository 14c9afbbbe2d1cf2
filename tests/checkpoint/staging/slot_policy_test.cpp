#include "checkpoint/staging/slot_policy.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "checkpoint/staging/budget.hpp"

namespace perdure {
namespace {

using Action = SlotChoice::Action;
using enum SlotStanding;

SlotChoice choose(const std::vector<SlotStanding>& standings, const SlotRequest& request) {
  std::vector<SlotFacts> slots;
  for (const SlotStanding standing : standings) slots.push_back({gib, standing, standing != spare});
  return choose_slot(slots, request);
}

TEST(SlotPolicy, TakesTheSmallestSpareThatFitsOrElseTheLargest) {
  const std::vector<SlotFacts> slots{{1, spare}, {9, spare}, {5, spare}, {3, spare}};
  EXPECT_EQ(choose_slot(slots, {4}).index, 2U);
  EXPECT_EQ(choose_slot(slots, {20}).index, 1U);
}

TEST(SlotPolicy, FillsItsDepthBeforeReusingTheOldest) {
  EXPECT_EQ(choose({expendable}, {gib, 9 * gib}).action, Action::create);
  const SlotChoice choice = choose({needed, expendable, expendable}, {gib, 9 * gib});
  EXPECT_EQ(choice.action, Action::reuse);
  EXPECT_EQ(choice.index, 1U);
}

TEST(SlotPolicy, WaitsForAFlushUnlessGivenRoomForBursts) {
  EXPECT_EQ(choose({busy, busy}, {gib, 9 * gib}).action, Action::wait_for_flush);
  EXPECT_EQ(choose({busy, busy}, {.size = gib, .room = 9 * gib, .absorb_bursts = true}).action,
            Action::create);
  EXPECT_EQ(choose({busy, busy}, {.size = gib, .room = 9 * gib, .may_wait = false}).action,
            Action::create);
}

TEST(SlotPolicy, NeverReusesTheOnlyCopy) {
  EXPECT_EQ(choose({needed, needed}, {gib, 0}).action, Action::go_without);
  EXPECT_EQ(choose({needed}, {gib, gib / 2}).action, Action::create);
}

TEST(SlotPolicy, WaitsForOtherRanksOnlyAsALastResort) {
  const SlotRequest request{.size = gib, .room = 9 * gib, .may_ask_others = true};
  EXPECT_EQ(choose({needed, needed, needed}, request).action, Action::create);
  EXPECT_EQ(choose({needed, needed, needed, needed}, request).action, Action::ask_others);
}

TEST(Budget, IsAQuarterOfMemoryUnlessSetOrTheOnlyTier) {
  const MemoryFacts memory{64 * gib, 60 * gib};
  EXPECT_EQ(configured_staging({}, false, memory), 16 * gib);
  EXPECT_EQ(configured_staging({}, true, memory), 64 * gib);
  EXPECT_EQ(configured_staging(2 * gib, true, memory), 2 * gib + 8 * mib);
}

TEST(Budget, LeavesSomeOfWhicheverIsShorter) {
  EXPECT_EQ(obtainable_staging({64 * mib, 64 * mib}, {64 * gib, 60 * gib}), 56 * mib);
  EXPECT_EQ(obtainable_staging({64 * gib, 64 * gib}, {8 * gib, 3 * gib}), 2 * gib);
  EXPECT_EQ(obtainable_staging({mib, 64 * mib}, {64 * gib, 60 * gib}), 0U);
}

}  // namespace
}  // namespace perdure
