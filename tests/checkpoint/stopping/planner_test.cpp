#include "checkpoint/stopping/planner.hpp"

#include <gtest/gtest.h>

#include "base/bytes.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using Choice = SuspendPlan::Action;

constexpr WallTime noon{1'700'000'000s};
const TierPace ram{"ram", true, false, 10 * gib};
const TierPace flash{"flash", false, false, gib};
const TierPace lustre{"lustre", false, true, 100 * mib};

/// Saving it to `lustre` takes about 11 s.
JobPace gibibyte_job() {
  return {.stops_itself = true,
          .shortest_step = 100ms,
          .longest_step = 100ms,
          .last_step = noon,
          .bytes = gib,
          .tiers = {lustre}};
}

Choice choice_for(const JobPace& pace, Duration time, bool is_urgent = false) {
  return plan_suspend(pace, 0, {time, false, is_urgent}, noon).action;
}

TEST(Planner, TakesTheFastestTierThatFreesTheMemoryAndOutlivesTheAllocation) {
  EXPECT_EQ(choose_tier(std::vector{ram, flash, lustre}, /*keeps_nodes=*/true), 1U);
  EXPECT_EQ(choose_tier(std::vector{ram, flash, lustre}, /*keeps_nodes=*/false), 2U);
  EXPECT_EQ(choose_tier(std::vector{flash, ram}, /*keeps_nodes=*/false), 0U);
  EXPECT_EQ(choose_tier(std::vector{ram}, /*keeps_nodes=*/true), 0U);
  EXPECT_EQ(choose_tier({}, /*keeps_nodes=*/true), std::nullopt);
}

TEST(Planner, LeavesTimeToKillByTheJobsMemory) {
  const auto kill_after = [](Duration time) {
    return plan_suspend({}, 8 * gib, {time}, noon).kill_after;
  };
  EXPECT_EQ(plan_suspend({}, 8 * gib, {10s}, noon).kill_time, 3s);
  EXPECT_EQ(kill_after(10s), 7s);
  EXPECT_EQ(kill_after(3s), 500ms);
  EXPECT_EQ(kill_after(1s), 0s);
}

TEST(Planner, GivesUpOnlyWhenEvenAHopefulEstimateDoesNotFit) {
  JobPace pace = gibibyte_job();
  EXPECT_EQ(choice_for(pace, 30s), Choice::save_now);
  EXPECT_EQ(choice_for(pace, 8s), Choice::save_now);
  EXPECT_EQ(choice_for(pace, 5s), Choice::give_up);

  pace.doubtful_bytes = gib / 8 * 7;
  EXPECT_EQ(choice_for(pace, 5s), Choice::save_now) << "the other ranks may have little";
  pace.doubtful_bytes = 0;
  pace.last_checkpoint = noon - 1min;
  EXPECT_EQ(choice_for(pace, 5s), Choice::save_now) << "little may have changed since";
  pace.checkpoint_gap = 1min;
  pace.changed_bytes = gib;
  EXPECT_EQ(choice_for(pace, 5s), Choice::give_up);
  pace.tiers[0].speed = 0;
  EXPECT_EQ(choice_for(pace, 5s), Choice::save_now) << "the tier may be fast";
}

TEST(Planner, CountsTheStepsUntilTheRanksHaveAgreed) {
  JobPace pace{
      .stops_itself = true, .shortest_step = 1min, .longest_step = 1min, .last_step = noon - 55s};
  EXPECT_EQ(choice_for(pace, 10s), Choice::save_now);
  pace.is_group = true;
  EXPECT_EQ(choice_for(pace, 10s), Choice::give_up);
}

TEST(Planner, PreCopiesWhereLittleChangesAndThereIsTimeForBothSaves) {
  JobPace pace = gibibyte_job();
  pace.follows_due = true;
  pace.last_checkpoint = noon - 1min;
  pace.checkpoint_gap = 1min;
  pace.changed_bytes = 200 * mib;
  const SuspendPlan plan = plan_suspend(pace, 0, {30s}, noon);
  EXPECT_EQ(plan.action, Choice::pre_copy);
  EXPECT_EQ(plan.bytes, 200 * mib);
  EXPECT_LE(plan.stop_within + 4 * plan.expected, plan.kill_after);
  EXPECT_EQ(choice_for(pace, 8s), Choice::save_now);
  EXPECT_EQ(choice_for(pace, 30s, /*is_urgent=*/true), Choice::save_now);
  pace.changed_bytes = gib;
  EXPECT_EQ(choice_for(pace, 1h), Choice::save_now);
}

TEST(Planner, WaitsForTheCheckpointOfAProgramThatNeverAsksIfThatIsNear) {
  JobPace pace{
      .checkpoint_gap = 1h, .last_checkpoint = noon - 59min, .bytes = mib, .tiers = {lustre}};
  EXPECT_EQ(choice_for(pace, 2min), Choice::await_checkpoint);
  pace.last_checkpoint = noon - 10min;
  EXPECT_EQ(choice_for(pace, 2min), Choice::give_up);
}

TEST(Planner, ProgramsSideBySideShareTheTier) {
  const Duration alone = time_to_suspend(gibibyte_job(), 0, false, noon);
  EXPECT_GT(time_to_suspend(combined(gibibyte_job(), gibibyte_job()), 0, false, noon), alone + 10s);
}

TEST(Planner, ASessionThatNeverAsksDoesNotHoldUpOneThatDoes) {
  const JobPace idle{.checkpoint_gap = 1h, .last_checkpoint = noon};
  EXPECT_EQ(choice_for(combined(idle, gibibyte_job()), 1min), Choice::save_now);
}

TEST(Planner, DoesNotGuessAtATierThatIsAboutToBeMeasured) {
  JobPace pace = gibibyte_job();
  pace.tiers[0].speed = 0;
  EXPECT_GT(time_to_suspend(pace, 0, false, noon), 10s);
  pace.is_calibrating = true;
  EXPECT_LT(time_to_suspend(pace, 0, false, noon), 2s);
}

TEST(Allocation, EndsEarlyByTwiceTheTimeToSuspendAndAMargin) {
  const Allocation allocation = *find_allocation(1h, noon);
  EXPECT_FALSE(allocation.is_ending(1min, noon + 57min));
  EXPECT_TRUE(allocation.is_ending(1min, noon + 57min + 30s));
  ::setenv("SLURM_JOB_END_TIME", "1700000600", 1);
  EXPECT_EQ(find_allocation(std::nullopt, noon)->length, 10min);
  EXPECT_FALSE(find_allocation(0s, noon));
  EXPECT_FALSE(find_allocation(std::nullopt, noon + 1h));
  ::unsetenv("SLURM_JOB_END_TIME");
}

}  // namespace
}  // namespace perdure
