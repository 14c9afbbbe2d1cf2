#include "checkpoint/engine/schedule.hpp"

#include <gmock/gmock.h>

#include <list>

namespace perdure {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// A node with the ranks 0, 1 and 2.
class Scheduling : public ::testing::Test {
 protected:
  QueuedStep& submit(std::uint32_t rank, std::uint64_t sequence, bool in_company = true,
                     std::vector<Role> targets = {Role::persistent}) {
    const ShardId shard{{"s"}, {attempt, sequence, sequence, 3}, rank};
    schedule.note_submitted(shard);
    QueuedStep& step = steps.emplace_back();
    step.task = &tasks.emplace_back(FlushTask{0, shard, Role::staging, std::move(targets)});
    if (in_company) step.company = node;
    return step;
  }

  std::vector<std::size_t> next() const { return schedule.next(steps); }

  const Attempt attempt{1, 2};
  const std::vector<std::uint32_t> node{0, 1, 2};
  std::list<FlushTask> tasks;
  std::vector<QueuedStep> steps;
  Schedule schedule;
};

TEST_F(Scheduling, RunsOneRanksStepsToOneTierInOrder) {
  submit(0, 0, false).running = true;
  submit(0, 1, false);
  EXPECT_THAT(next(), IsEmpty());
  submit(0, 2, false, {Role::scratch});
  EXPECT_THAT(next(), ElementsAre(2));
}

TEST_F(Scheduling, GathersTheNodesShardsByRank) {
  submit(2, 0);
  submit(0, 0);
  submit(0, 1);
  EXPECT_THAT(next(), IsEmpty());
  submit(1, 0);
  EXPECT_THAT(next(), ElementsAre(1, 3, 0));
}

TEST_F(Scheduling, DoesNotWaitForARankThatHasLeftOrGoneOn) {
  submit(0, 0);
  schedule.note_left(attempt, 1, node.size());
  EXPECT_THAT(next(), IsEmpty());
  submit(2, 1);
  EXPECT_THAT(next(), ElementsAre(0));
}

TEST_F(Scheduling, GivesALateRankAPackOfItsOwn) {
  submit(0, 0).is_impatient = true;
  submit(1, 0);
  EXPECT_THAT(next(), ElementsAre(0, 1));
  steps[0].running = steps[1].running = true;
  submit(2, 0);
  EXPECT_THAT(next(), ElementsAre(2));
}

TEST_F(Scheduling, WaitsForAShardThatIsOnItsWayThroughScratch) {
  submit(0, 0).is_impatient = true;
  submit(1, 0);
  submit(2, 0, true, {Role::scratch, Role::persistent}).running = true;
  EXPECT_THAT(next(), IsEmpty());
}

TEST_F(Scheduling, LetsALateFlushGoAloneSoThatNoTwoWaitForEachOther) {
  submit(0, 0);
  submit(0, 1);
  submit(1, 1);
  submit(1, 0, false);
  submit(2, 1);
  EXPECT_THAT(next(), ElementsAre(0));
}

}  // namespace
}  // namespace perdure
