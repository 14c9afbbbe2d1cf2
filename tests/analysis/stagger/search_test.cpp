#include "analysis/stagger/search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "jobs.hpp"

namespace perdure::stagger {
namespace {

std::vector<Demand> two_on_each_set() {
  const Demand a = loop(0, 20, 6, 0.2);
  const Demand b = loop(20, 20, 6, 0.2);
  return {a, b, a, b};
}

TEST(Search, JobsThatShareDataRunTogetherAndApartFromTheOthers) {
  const Choice choice = choose_schedule(workload_of(two_on_each_set()), {25, 1, 4});
  ASSERT_EQ(choice.verdict, Verdict::stagger);
  const std::vector<Period>& jobs = choice.planned.jobs;
  EXPECT_EQ(jobs[0].start, jobs[2].start);
  EXPECT_EQ(jobs[1].start, jobs[3].start);
  EXPECT_EQ(choice.planned.device_bytes, 40);
  EXPECT_GT(choice.together.seconds / choice.planned.seconds, 2.5);
}

TEST(Search, WhenEverythingFitsTheAnswerIsNotToStagger) {
  const Choice choice = choose_schedule(workload_of(two_on_each_set()), {100, 1, 4});
  EXPECT_EQ(choice.verdict, Verdict::small_gain);
  EXPECT_EQ(choice.schedule, all_together(4));
  EXPECT_EQ(choice.planned.seconds, choice.together.seconds);
}

TEST(Search, AGainThatASlightlyLargerCacheWouldTurnIntoALossIsRefused) {
  const Workload workload = workload_of({loop(0, 20, 20, 0.7), loop(20, 20, 20, 0.7)});
  const Choice choice = choose_schedule(workload, {38, 1, 2});
  EXPECT_EQ(choice.verdict, Verdict::fragile_gain);
  EXPECT_EQ(choice.schedule, all_together(2));
}

TEST(Search, AJobThatOnlyComputesRunsBesideAllGroups) {
  std::vector<Demand> jobs = two_on_each_set();
  jobs.push_back({.lead_seconds = 90});
  EXPECT_EQ(choose_schedule(workload_of(jobs), {25, 1, 5}).planned.seconds, 90);
}

TEST(Search, ADelayLetsOneJobReadWhileAnotherHasOnlyComputingLeft) {
  std::vector<Demand> jobs{loop(0, 20, 10, 0), loop(20, 20, 10, 0)};
  for (Demand& job : jobs) job.touches.back().then_seconds = 200;
  const Choice choice = choose_schedule(workload_of(jobs), {25, 1, 2});
  EXPECT_LT(choice.planned.seconds, 250);
  EXPECT_GT(choice.schedule[0].delay_seconds + choice.schedule[1].delay_seconds, 0);
}

TEST(Search, JobsThatTakeNoTimeAreNotStaggered) {
  EXPECT_EQ(choose_schedule(workload_of({{}, {}}), {1, 1, 1}).verdict, Verdict::small_gain);
}

TEST(Search, EveryPlanHonoursNeedsAndSlotsAndIsNoWorse) {
  std::mt19937 random(1);
  int staggered = 0;
  for (int trial = 0; trial < 10; ++trial) {
    std::vector<Demand> jobs;
    Needs needs(6);
    for (JobId job = 0; job < needs.size(); ++job) {
      jobs.push_back(loop(random() % 3 * 8, 8, 2 + static_cast<int>(random() % 4), 0.1));
      if (job > 0 && random() % 3 == 0) needs[job].push_back(random() % job);
    }
    const auto slots = static_cast<std::uint32_t>(1 + random() % 4);
    const Choice choice = choose_schedule(workload_of(jobs, needs), {10, 1, slots});
    EXPECT_LE(choice.planned.seconds, choice.together.seconds);
    staggered += choice.verdict == Verdict::stagger ? 1 : 0;
    const std::vector<Period>& periods = choice.planned.jobs;
    for (JobId job = 0; job < needs.size(); ++job) {
      const double start = periods[job].start;
      const auto runs = [&](const Period& other) {
        return other.start <= start && start < other.end;
      };
      EXPECT_GT(periods[job].end, start);
      EXPECT_LE(std::ranges::count_if(periods, runs), slots);
      for (const JobId need : needs[job]) EXPECT_GE(start, periods[need].end);
    }
  }
  EXPECT_GT(staggered, 5);
}

}  // namespace
}  // namespace perdure::stagger
