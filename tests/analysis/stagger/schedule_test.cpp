#include "analysis/stagger/schedule.hpp"

#include <gtest/gtest.h>

namespace perdure::stagger {
namespace {

using Jobs = std::vector<JobId>;

Jobs all_next(Dispatcher& dispatcher) {
  Jobs jobs;
  while (const auto turn = dispatcher.next()) jobs.push_back(turn->job);
  return jobs;
}

TEST(Dispatcher, AFreeSlotGoesToTheFirstJobWhoseNeedsAreMet) {
  const Needs needs{{2}, {}, {}, {}};
  const Schedule schedule = all_together(4);
  Dispatcher dispatcher(needs, schedule, 2);
  EXPECT_EQ(all_next(dispatcher), (Jobs{1, 2}));
  dispatcher.finish(2, true);
  EXPECT_EQ(all_next(dispatcher), Jobs{0});
}

TEST(Dispatcher, AGroupWaitsForAllEarlierOnesAndNotForJobsOutsideThem) {
  const Needs needs(4);
  const Schedule schedule{{0, 5}, {1, 2}, {2, 2}, {3, no_group}};
  Dispatcher dispatcher(needs, schedule, 4);
  EXPECT_EQ(all_next(dispatcher), (Jobs{1, 2, 3}));
  dispatcher.finish(1, true);
  EXPECT_EQ(all_next(dispatcher), Jobs{});
  dispatcher.finish(2, true);
  EXPECT_EQ(all_next(dispatcher), Jobs{0});
}

TEST(Dispatcher, AFailureStopsAllThatRestOnItAndNoOthers) {
  const Needs needs{{}, {2}, {0}, {}};
  const Schedule schedule{{0, 1}, {1, 2}, {2, 2}, {3, 3}};
  Dispatcher dispatcher(needs, schedule, 4);
  EXPECT_EQ(all_next(dispatcher), Jobs{0});
  EXPECT_EQ(dispatcher.finish(0, false), (Jobs{2, 1}));
  EXPECT_EQ(all_next(dispatcher), Jobs{3});
}

TEST(Needs, ACycleIsFoundWithoutTheJobsThatOnlyLeadToIt) {
  EXPECT_EQ(find_cycle({{1}, {4, 2}, {3}, {1}, {}}), (Jobs{1, 2, 3}));
  EXPECT_EQ(find_cycle({{}, {1}}), Jobs{1});
  EXPECT_EQ(find_cycle({{1, 2}, {2}, {}}), Jobs{});
}

TEST(Rehearsal, AJobTakesTheSlotThatIsFreeFirst) {
  const auto starts = rehearse(Needs(3), {{0, 1, 2.5}, {1}, {2}}, 2, std::vector{1.0, 3.0, 1.0});
  ASSERT_EQ(starts.size(), 3U);
  EXPECT_EQ(starts[1].slot_from, std::nullopt);
  EXPECT_EQ(starts[2].slot_from, 1U);
}

}  // namespace
}  // namespace perdure::stagger
