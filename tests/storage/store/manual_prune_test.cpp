#include "storage/store/manual_prune.hpp"

#include "handmade_store.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class PruneByHand : public HandmadeStore {
 protected:
  PruneByHand() {
    for (const std::uint64_t version : {1, 2, 3}) put_version(Role::persistent, write_of(version));
  }

  ManualPrune prune(std::uint32_t keep) {
    ManualPrune plan = must(plan_manual_prune(store, Role::persistent, series, keep));
    must(carry_out(store, plan));
    return plan;
  }
};

TEST_F(PruneByHand, PlanningChangesNothing) {
  const ManualPrune plan = must(plan_manual_prune(store, Role::persistent, series, 2));
  EXPECT_THAT(plan.removal.doomed, ElementsAre(write_of(1)));
  EXPECT_THAT(listed_versions(), ElementsAre(1, 2, 3));
}

TEST_F(PruneByHand, NewestMeansLastWritten) {
  put_version(Role::persistent, write_of(0, 1, /*generation=*/2));
  prune(2);
  EXPECT_THAT(listed_versions(), ElementsAre(3, 0));
}

TEST_F(PruneByHand, WhatItDeletesDoesNotReappearFromAFasterTier) {
  put_version(Role::scratch, write_of(1));
  put_slot(write_of(2));
  prune(1);
  EXPECT_THAT(listed_versions(), ElementsAre(3));
}

TEST_F(PruneByHand, ADamagedNewestVersionIsNotCounted) {
  put_version(Role::scratch, write_of(3));  // A copy that dies with the node is no reason either.
  damage_chunk(Role::persistent, write_of(3), 2);
  const ManualPrune plan = prune(1);
  EXPECT_EQ(plan.anchor, write_of(2));
  EXPECT_THAT(plan.unsound, ElementsAre(write_of(3)));
  EXPECT_THAT(listed_versions(), ElementsAre(2, 3));
}

TEST_F(PruneByHand, DeletesNothingIfNoVersionVerifies) {
  for (const std::uint64_t version : {1, 2, 3})
    damage_chunk(Role::persistent, write_of(version), 0);
  EXPECT_EQ(prune(1).anchor, std::nullopt);
  EXPECT_THAT(listed_versions(), ElementsAre(1, 2, 3));
}

TEST_F(PruneByHand, AVersionThatIsNotYetOnTheTierIsNotCounted) {
  put_version(Role::scratch, write_of(4));
  prune(1);
  EXPECT_THAT(listed_versions(), ElementsAre(3, 4));
}

TEST_F(PruneByHand, AHalfFlushedVersionAmongTheNewestStays) {
  put_version(Role::scratch, write_of(4, 2));
  put_pack(Role::persistent, write_of(4, 2));
  put_version(Role::persistent, write_of(5));
  prune(2);
  EXPECT_THAT(listed_versions(), ElementsAre(3, 4, 5));
}

TEST_F(PruneByHand, SaysWhichPinnedVersionsItSpared) {
  must(pin_write(store, series, write_of(1)));
  must(pin_write(store, series, write_of(3)));
  EXPECT_THAT(prune(1).removal.spared, ElementsAre(Pair(write_of(1), Protection::pinned)));
  EXPECT_THAT(listed_versions(), ElementsAre(1, 3));
}

TEST_F(PruneByHand, ReadsNoChunksIfThereIsNothingToDelete) {
  bool read = false;
  const ManualPrune plan =
      must(plan_manual_prune(store, Role::persistent, series, 3, [&](double) { read = true; }));
  EXPECT_THAT(plan.removal.doomed, IsEmpty());
  EXPECT_FALSE(read);
}

TEST_F(PruneByHand, PlansAgainIfAJobPrunesTheVersionThatItHasChecked) {
  bool overtaken = false;
  const auto overtake = [&](double) {
    if (std::exchange(overtaken, true)) return;
    put_version(Role::persistent, write_of(4));
    must(put_record(store.tier(Role::persistent), series, write_of(3), Record::mark));
  };
  const PrunedByHand pruned =
      must(prune_by_hand(store, Role::persistent, series, 1, DryRun::no, overtake));
  EXPECT_EQ(pruned.plan.anchor, write_of(4));
  EXPECT_THAT(listed_versions(), ElementsAre(4));
}

TEST_F(PruneByHand, AVersionThatIsPrunedBeforeItsTurnIsNotCalledDamaged) {
  damage_chunk(Role::persistent, write_of(3), 0);
  const auto overtake = [&](double) {
    must(put_record(store.tier(Role::persistent), series, write_of(2), Record::mark));
  };
  EXPECT_THAT(must(plan_manual_prune(store, Role::persistent, series, 1, overtake)).unsound,
              ElementsAre(write_of(3)));
}

TEST_F(PruneByHand, RefusesToKeepNone) {
  EXPECT_TRUE(
      plan_manual_prune(store, Role::persistent, series, 0).is(ErrorKind::invalid_argument));
}

}  // namespace
}  // namespace perdure
