#include "analysis/stagger/simulation.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "jobs.hpp"

namespace perdure::stagger {
namespace {

Prediction together(std::vector<Demand> jobs, double cache) {
  const Schedule schedule = all_together(jobs.size());
  return simulate(workload_of(std::move(jobs)), {cache, 1, 8}, schedule);
}

TEST(Simulation, ALoopThatFitsIsReadOnceAndOneCellLargerEveryTime) {
  EXPECT_DOUBLE_EQ(together({loop(0, 10, 3, 0.5)}, 10).seconds, 10 + 15);
  EXPECT_DOUBLE_EQ(together({loop(0, 10, 3, 0.5)}, 9).seconds, 30 + 15);
}

TEST(Simulation, JobsInStepShareEachReadAndBothWaitForIt) {
  const Prediction both = together({loop(0, 10, 1, 0), loop(0, 10, 1, 0)}, 2);
  EXPECT_EQ(both.device_bytes, 10);
  EXPECT_EQ(both.jobs[0].end, 10);
  EXPECT_EQ(both.jobs[1].end, 10);
}

TEST(Simulation, JobsOnOtherDataShareTheBandwidthEvenly) {
  const Prediction both = together({loop(0, 10, 1, 0), loop(10, 30, 1, 0)}, 100);
  EXPECT_EQ(both.jobs[0].end, 19);
  EXPECT_EQ(both.jobs[1].end, 40);
}

TEST(Simulation, ADelayBeyondTheReachOfTheCacheDoublesTheReads) {
  const Workload workload = workload_of({loop(0, 100, 1, 1), loop(0, 100, 1, 1)});
  EXPECT_EQ(simulate(workload, {10, 1, 2}, {{0}, {1, 1, 8}}).device_bytes, 100);
  EXPECT_EQ(simulate(workload, {10, 1, 2}, {{0}, {1, 1, 50}}).device_bytes, 200);
}

TEST(Simulation, ReadingAheadHidesTheShorterOfReadingAndComputing) {
  Demand job = loop(0, 10, 1, 3);
  job.reads_ahead = true;
  EXPECT_EQ(together({job}, 100).seconds, 30);
}

TEST(Simulation, WhatWasWrittenIsInTheCacheAndOnlyPartOfItMayBeDirty) {
  Demand writer = loop(0, 50, 1, 0);
  for (Touch& touch : writer.touches) touch.is_write = true;
  const auto predict = [&] {
    return simulate(workload_of({writer, loop(0, 50, 1, 0)}, {{}, {0}}), {100, 1, 2},
                    all_together(2));
  };
  EXPECT_EQ(predict().seconds, 50);
  EXPECT_EQ(predict().device_bytes, 50);
  writer.writes_behind = true;
  EXPECT_EQ(predict().seconds, 30);
}

TEST(Simulation, AJobThatNeedsALaterGroupNeverEnds) {
  const Workload workload = workload_of({Demand{1}, Demand{1}}, {{1}});
  EXPECT_TRUE(std::isinf(simulate(workload, {1, 1, 2}, {{0, 1}, {1, 2}}).seconds));
}

}  // namespace
}  // namespace perdure::stagger
