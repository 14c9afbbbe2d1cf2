#include "storage/store/repair.hpp"

#include "handmade_store.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

using std::filesystem::exists;
using testing::IsEmpty;

class Repair : public HandmadeStore {
 protected:
  Status repair_all() {
    Status outcome;
    for (const RepairStep& step : plan_repair(verify(write))) {
      outcome.also(repair(store, series, write, step));
    }
    return outcome;
  }

  const WriteId write = write_of(1);
};

TEST_F(Repair, MendsTwoDamagedPacksFromEachOther) {
  put_version(Role::scratch, write);
  put_version(Role::persistent, write);
  damage_chunk(Role::scratch, write, 0);
  damage_chunk(Role::persistent, write, 3);
  must(repair_all());
  EXPECT_TRUE(verify(write).is_sound());
  EXPECT_EQ(verify(write).copies, 2U);
}

TEST_F(Repair, PutsBackAPackThatWasDeleted) {
  put_version(Role::scratch, write);
  put_version(Role::persistent, write);
  std::filesystem::remove_all(parent_of(path_of(Role::persistent, write)));
  must(repair_all());
  EXPECT_TRUE(entry_of(write).is_whole_on(Role::persistent));
  EXPECT_TRUE(verify(write).is_sound());
}

TEST_F(Repair, UsesADamagedSlotsSoundChunksBeforeItDropsTheSlot) {
  put_slot(write);
  put_version(Role::persistent, write);
  damage_chunk(Role::staging, write, 0);
  damage_chunk(Role::persistent, write, 1);
  must(repair_all());
  EXPECT_FALSE(exists(path_of(Role::staging, write)));
  EXPECT_TRUE(verify(write).is_sound());
}

TEST_F(Repair, LeavesASlotThatARunningJobOwns) {
  const auto owned = put_slot(write);
  put_version(Role::persistent, write);
  damage_chunk(Role::staging, write, 0);
  EXPECT_TRUE(repair_all().is(ErrorKind::busy));
  EXPECT_TRUE(exists(path_of(Role::staging, write)));
}

TEST_F(Repair, MendsADamagedPartFromAnotherTier) {
  put_part(Role::scratch, write);
  put_pack(Role::scratch, write, 0, /*in_part=*/true);
  put_version(Role::persistent, write);
  const std::string part =
      store.tier(Role::scratch).locate(shard_key({series, write}, ShardFile::part));
  ASSERT_TRUE(verify(write).is_sound());
  flip_byte(part, pack_header_size);
  must(repair_all());
  EXPECT_TRUE(verify(write).is_sound());
  std::filesystem::remove(part);
  must(repair_all());
  EXPECT_TRUE(exists(part));
  EXPECT_TRUE(verify(write).is_sound());
}

TEST_F(Repair, PlansNothingForTheOnlyCopy) {
  put_slot(write);
  damage_chunk(Role::staging, write, 0);
  EXPECT_THAT(plan_repair(verify(write)), IsEmpty());
}

TEST_F(Repair, KeepsASlotThatHasBecomeTheOnlyCopySinceThePlan) {
  put_slot(write);
  put_version(Role::persistent, write);
  damage_chunk(Role::staging, write, 0);
  const std::vector<RepairStep> steps = plan_repair(verify(write));
  ASSERT_EQ(steps.size(), 1U);
  damage_chunk(Role::persistent, write, 1);
  EXPECT_TRUE(repair(store, series, write, steps[0]).is(ErrorKind::damaged));
  EXPECT_TRUE(verify(write).is_restorable());
}

TEST_F(Repair, RewritesDamagedRecordsAndKeepsThePin) {
  put_version(Role::persistent, write);
  must(pin_write(store, series, write));
  for (const Record kind : {Record::commit, Record::pin}) {
    flip_byte(store.tier(Role::persistent).locate(record_key(series, write, kind)), 0);
  }
  ASSERT_EQ(verify(write).findings.size(), 2U);
  must(repair_all());
  EXPECT_TRUE(verify(write).is_sound());
  EXPECT_TRUE(entry_of(write).pinned);
}

TEST(PlanRepair, NeverOverwritesAFileThatItMerelyCannotRead) {
  const Verdict verdict{.present = true,
                        .findings = {{.fault = Fault::unreadable, .file = ShardFileName{}}}};
  EXPECT_THAT(plan_repair(verdict), IsEmpty());
}

}  // namespace
}  // namespace perdure
