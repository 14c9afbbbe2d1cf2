#include "analysis/variation/noise.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace perdure::variation {
namespace {

/// The share of 2,000 trials that are called a shift. With `others` 0, the sides are to be found.
double alarm_rate(std::size_t baseline, std::size_t others, double deviation, double shift = 0) {
  std::mt19937 dice(1);
  std::normal_distribution<double> length(100, deviation);
  Sides sides{Group(baseline), Group(others)};
  std::iota(sides.baseline.begin(), sides.baseline.end(), 0);
  std::iota(sides.others.begin(), sides.others.end(), baseline);
  double alarms = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> lengths(baseline + others);
    for (std::size_t at = 0; at < lengths.size(); ++at) {
      lengths[at] = length(dice) + (at < baseline ? 0 : shift);
    }
    if (judge_shift(lengths, others > 0 ? sides : find_sides(lengths), {}, 0).is_real) ++alarms;
  }
  return alarms / 2000;
}

TEST(Noise, TwoRunsThatDeviateAsAssumedAreSeldomAShift) { EXPECT_LT(alarm_rate(1, 1, 3), 0.01); }

TEST(Noise, MoreRunsMeasureNoiseBeyondWhatIsAssumed) {
  EXPECT_GT(alarm_rate(1, 1, 15), 0.3);
  EXPECT_LT(alarm_rate(3, 3, 15), 0.05);
  EXPECT_LT(alarm_rate(10, 10, 15), 0.02);
  EXPECT_LT(alarm_rate(20, 0, 15), 0.03);
}

TEST(Noise, MoreRunsShowSmallerShifts) {
  EXPECT_LT(alarm_rate(1, 1, 1, 8), 0.01);
  EXPECT_GT(alarm_rate(8, 8, 1, 8), 0.99);
}

TEST(Noise, OneStrayRunNeitherMakesNorHidesAShift) {
  const Sides sides{{0, 1, 2}, {3, 4, 5}};
  EXPECT_FALSE(judge_shift(std::vector<double>{10, 10.1, 9.9, 10, 10.2, 30}, sides, {}, 0).is_real);
  EXPECT_TRUE(judge_shift(std::vector<double>{10, 10.1, 30, 13, 13.2, 13.1}, sides, {}, 0).is_real);
}

TEST(Noise, OnlyLagThatGoesBothWaysCountsAsNoiseWithinRuns) {
  std::vector<Meeting> stalled;
  std::vector<Meeting> erratic;
  for (int second = 0; second <= 16; ++second) {
    const double time = second;
    stalled.push_back({time, time + (second > 8 ? 3 : 0)});
    erratic.push_back({time, time + 3 * time / 16 + (second % 2) * 0.9});
  }
  const auto judge = [](const std::vector<Meeting>& meetings) {
    return judge_shift(std::vector{16.0, 19.0}, {{0}, {1}}, {}, deviation_within(meetings));
  };
  EXPECT_TRUE(judge(stalled).is_real);
  EXPECT_FALSE(judge(erratic).is_real);
  EXPECT_EQ(judge(erratic).source, NoiseSource::within_runs);
}

}  // namespace
}  // namespace perdure::variation
