#include "storage/store/removal.hpp"

#include "handmade_store.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using Removal = HandmadeStore;

TEST_F(Removal, TakesEveryWriteOfAVersionOffEveryTier) {
  const WriteId first = put_version(Role::persistent, write_of(1));
  const WriteId again = put_version(Role::scratch, write_of(1, 1, /*generation=*/2));
  put_slot(again);
  put_version(Role::persistent, write_of(2));
  EXPECT_THAT(must(carry_out(store, must(plan_removal(store, series, 1)))).writes,
              ElementsAre(first, again));
  EXPECT_THAT(listed_versions(), ElementsAre(2));
}

TEST_F(Removal, OfAWholeSeriesLeavesNothingEvenOfWritesThatAreNotListed) {
  put_version(Role::persistent, write_of(1));
  put_part(Role::persistent, write_of(2));
  must(put_record(store.tier(Role::persistent), series, write_of(3), Record::mark));
  must(carry_out(store, must(plan_removal(store, series, std::nullopt))));
  EXPECT_TRUE(std::filesystem::is_empty(root + "/persistent"));
}

TEST_F(Removal, LeavesFilesThatPerdureDidNotWrite) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  const std::string notes = parent_of(path_of(Role::persistent, write)) + "/notes.txt";
  std::ofstream(notes) << "mine";
  must(carry_out(store, must(plan_removal(store, series, std::nullopt))));
  EXPECT_THAT(listed_versions(), IsEmpty());
  EXPECT_TRUE(std::filesystem::exists(notes));
}

TEST_F(Removal, SparesWhatIsPinnedReadOrInALiveSlotOnAnyTier) {
  const WriteId pinned = put_version(Role::scratch, write_of(1));
  const WriteId read = put_version(Role::persistent, write_of(2));
  const WriteId staged = put_version(Role::persistent, write_of(3));
  must(pin_write(store, series, pinned));
  Holds holds(store);
  must(holds.hold_for_reading(Role::persistent, series, read));
  const auto slot = put_slot(staged);
  const RemovalPlan plan = must(plan_removal(store, series, std::nullopt));
  EXPECT_THAT(plan.doomed, IsEmpty());
  EXPECT_THAT(plan.spared,
              ElementsAre(Pair(pinned, Protection::pinned), Pair(read, Protection::being_read),
                          Pair(staged, Protection::running_job)));
}

TEST_F(Removal, ARunningJobProtectsItsNewestCompleteWriteAndLaterOnes) {
  const WriteId old = put_version(Role::persistent, write_of(1));
  put_version(Role::persistent, write_of(2));
  put_pack(Role::persistent, write_of(3, 2));
  Holds holds(store);
  holds.hold_for_writing(Role::persistent, series, old.attempt);
  const RemovalPlan plan = must(plan_removal(store, series, std::nullopt));
  EXPECT_THAT(plan.doomed, ElementsAre(old));
  EXPECT_EQ(plan.spared.size(), 2U);
}

TEST_F(Removal, APruneSparesAJobThatStartedBesideItAndHasNoHoldYet) {
  const WriteId starting{{1, 3}, 0, 1, 2};
  put_pack(Role::persistent, starting, 1);
  const auto doomed_by = [&](const WriteId& anchor) {
    put_version(Role::persistent, anchor);
    return must(plan_prune(store, {.role = Role::persistent, .series = series, .anchor = anchor}));
  };
  EXPECT_THAT(doomed_by(write_of(2)), IsEmpty());
  EXPECT_THAT(doomed_by(write_of(3, 1, /*generation=*/2)), ElementsAre(starting));
}

TEST_F(Removal, AWriteThatIsPinnedAfterThePlanStays) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  const RemovalPlan plan = must(plan_removal(store, series, 1));
  must(pin_write(store, series, write));
  EXPECT_THAT(must(carry_out(store, plan)).writes, IsEmpty());
  EXPECT_TRUE(verify(write).is_sound());
}

}  // namespace
}  // namespace perdure
