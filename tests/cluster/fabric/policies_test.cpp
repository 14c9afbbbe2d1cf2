#include <gmock/gmock.h>

#include "cluster/fabric/replay.hpp"
#include "cluster/fabric/rules.hpp"

namespace perdure::fabric {
namespace {

using namespace std::chrono_literals;

TEST(Rules, AStepNeedsTheMetricToStayOverItsMark) {
  const Rule rule{.least = 1, .most = 3, .hold = 10s};
  Streak streak;
  const auto at = [&](Duration time, std::optional<double> reading, std::size_t blocks = 2) {
    return judge_rule(rule, blocks, reading, streak, Instant(time));
  };
  EXPECT_EQ(at(0s, 0.9), 0);
  EXPECT_EQ(at(9s, 0.5), 0);
  EXPECT_EQ(at(10s, 0.9), 0);
  EXPECT_EQ(at(20s, 0.9), 1);
  EXPECT_EQ(at(21s, 0.9), 0);
  EXPECT_EQ(at(40s, 0.9, 3), 0);
  EXPECT_EQ(at(50s, 0.1), 0);
  EXPECT_EQ(at(60s, 0.1), -1);
  EXPECT_EQ(at(90s, std::nullopt), 0);
  EXPECT_EQ(at(91s, std::nullopt, 0), 1);
  EXPECT_EQ(at(92s, 0.9, 4), -1);
}

TEST(Replay, GivesTheFiguresOfACaseWorkedByHand) {
  const Assumptions assumed{
      .racks = 1, .servers = 2, .each_server = {1, 2, 0, 0}, .compose_seconds = 0, .slowdown = 1};
  // The first needs both servers' GPUs, and the second only a host.
  const std::vector<TracedJob> jobs{
      {0, 3600, {1, 4, 0, 0}}, {0, 3600, {1, 0, 0, 0}}, {0, 1, {3, 0, 0, 0}}};
  const ReplayOutcome fixed = replay(jobs, assumed, false);
  EXPECT_EQ(fixed.impossible, 1);
  EXPECT_DOUBLE_EQ(fixed.makespan, 7200);
  EXPECT_DOUBLE_EQ(fixed.mean_wait, 1800);
  EXPECT_DOUBLE_EQ(fixed.utilisation[1], 0.5);
  EXPECT_DOUBLE_EQ(fixed.stranded[1], 0.25);
  EXPECT_DOUBLE_EQ(fixed.kilowatt_hours, (500 + 150 + 4 * 500 + 500 + 2 * 60) / 1000.0);
  const ReplayOutcome composed = replay(jobs, assumed, true);
  EXPECT_DOUBLE_EQ(composed.makespan, 3600);
  EXPECT_DOUBLE_EQ(composed.utilisation[1], 1);
  EXPECT_DOUBLE_EQ(composed.stranded[1], 0);
  EXPECT_DOUBLE_EQ(composed.kilowatt_hours, (2 * 500 + 4 * 500 + 120) / 1000.0);
}

TEST(Replay, ALargeJobIsNotStarvedBySmallOnes) {
  const Assumptions assumed{.racks = 1, .servers = 4};
  std::vector<TracedJob> jobs{{5, 1000, {4, 0, 0, 0}}};
  for (int second = 0; second < 500; second += 4) jobs.push_back({1.0 * second, 10, {1, 0, 0, 0}});
  // Had it waited for a gap, none would have waited for it.
  EXPECT_GT(replay(jobs, assumed, true).mean_wait, 500);
}

TEST(JobTrace, TakesUnitsAndOtherColumnsAndNamesABadLine) {
  const auto jobs = parse_trace("Name;Submit;Duration;Memory\n\"a;b\";1h;90;65 GiB\n", 64ULL << 30);
  ASSERT_TRUE(jobs.ok()) << jobs.error().message;
  EXPECT_EQ(jobs->at(0).submitted, 3600);
  EXPECT_THAT(jobs->at(0).needs, testing::ElementsAre(1, 0, 2, 0));
  EXPECT_THAT(parse_trace("submit,duration,gpus\n\n1,2,x", 1).error().message,
              testing::StartsWith("line 3: gpus"));
}

}  // namespace
}  // namespace perdure::fabric
