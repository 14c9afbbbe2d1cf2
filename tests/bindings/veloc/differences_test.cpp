// Where Perdure behaves unlike VeloC on purpose. The cases with several ranks are in mpi/.

#include <array>

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class UnlikeVeloc : public InEachMode {
 protected:
  /// Leaves those versions on both tiers, and no job running.
  void run_job(std::initializer_list<int> versions) {
    start();
    save(versions);
    ASSERT_DONE(VELOC_Finalize(1));
  }
};
RUN_IN_EACH_MODE(UnlikeVeloc);

TEST_P(UnlikeVeloc, CheckpointEndWithZeroPublishesNothingAndKeepsTheLastGoodVersion) {
  const std::string settings = place.both_tiers() + "max_versions = 1\nscratch_versions = 1\n";
  start(settings);
  save({1});
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 2));
  ASSERT_DONE(VELOC_Checkpoint_mem());
  ASSERT_DONE(VELOC_Checkpoint_end(0));
  relaunch(settings);
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, AFlippedBitGivesWayToAnotherCopy) {
  run_job({1});
  flip_bit(shard_file(place.scratch(), 1));
  start();
  EXPECT_THAT(printed_by([&] { EXPECT_TRUE(restores(1)); }), HasSubstr("warning"));
}

TEST_P(UnlikeVeloc, AFlippedBitInEveryCopyGivesWayToAnOlderVersion) {
  run_job({1, 2});
  flip_bit(shard_file(place.scratch(), 2));
  flip_bit(shard_file(place.persistent(), 2));
  start();
  EXPECT_THAT(printed_by([] { EXPECT_EQ(VELOC_Restart_test("heat", 0), 1); }),
              HasSubstr("warning"));
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, AFlippedBitInTheOnlyVersionIsAnErrorAndNotAnEmptyStore) {
  run_job({1});
  flip_bit(shard_file(place.scratch(), 1));
  flip_bit(shard_file(place.persistent(), 1));
  start();
  data.assign(default_words, 0);
  protect_data();
  EXPECT_THAT(printed_by([] {
                EXPECT_EQ(VELOC_Restart_test("heat", 0), VELOC_FAILURE);
                EXPECT_EQ(VELOC_Restart("heat", 1), VELOC_FAILURE);
              }),
              HasSubstr("error"));
  EXPECT_EQ(data, Data(default_words));
}

TEST_P(UnlikeVeloc, AVersionThatIsCutShortIsNotOffered) {
  run_job({1, 2});
  fs::resize_file(shard_file(place.scratch(), 2), 100000);
  fs::resize_file(shard_file(place.persistent(), 2), 100000);
  printed_by([&] {
    start();
    EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
  });
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, AVersionInScratchIsRestoredWithoutAPersistentCopy) {
  start(place.both_tiers() + "persistent_interval = -1\n");
  save({1});
  ASSERT_DONE(VELOC_Finalize(1));
  ASSERT_THAT(shard_files(place.persistent(), 1), IsEmpty());
  start();
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, AVersionRewrittenSmallerIsReplacedWhole) {
  start();
  save({1});
  Data smaller = data_for(2, 10);
  ASSERT_DONE(VELOC_Mem_protect(0, smaller.data(), smaller.size(), 8));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  ASSERT_DONE(VELOC_Finalize(1));
  fs::remove_all(place.scratch());

  start();
  smaller.assign(10, 0);
  ASSERT_DONE(VELOC_Mem_protect(0, smaller.data(), smaller.size(), 8));
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_EQ(smaller, data_for(2, 10));
}

TEST_P(UnlikeVeloc, MaxVersionsCountsOnlyVersionsThatReachedThePersistentTier) {
  run_job({1, 2});
  start(place.both_tiers() + "max_versions = 2\npersistent_interval = 3600\n");
  ASSERT_EQ(VELOC_Restart_test("heat", 0), 2);
  save({3, 4, 5, 6});
  ASSERT_DONE(VELOC_Finalize(1));
  fs::remove_all(place.scratch());

  start();
  const int newest = VELOC_Restart_test("heat", 0);
  ASSERT_GE(newest, 2);
  EXPECT_TRUE(restores(newest));
  EXPECT_TRUE(restores(VELOC_Restart_test("heat", newest - 1)));
}

TEST_P(UnlikeVeloc, ProtectingAfterTheFirstCheckpointTakesEffect) {
  start();
  save({1});
  int late = 5;
  ASSERT_DONE(VELOC_Mem_protect(1, &late, 1, sizeof late));
  ASSERT_DONE(VELOC_Checkpoint("heat", 2));
  late = 0;
  ASSERT_DONE(VELOC_Restart("heat", 2));
  EXPECT_EQ(late, 5);
}

TEST_P(UnlikeVeloc, ANullEmptyRegionWorks) {
  start();
  ASSERT_DONE(VELOC_Mem_protect(1, nullptr, 0, 8));
  ASSERT_DONE(VELOC_Mem_protect(2, nullptr, 0, 0));
  ASSERT_DONE(VELOC_Checkpoint("empty", 1));
  EXPECT_DONE(VELOC_Restart("empty", 1));
  save({1});
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, InitAfterFinalizeWorksAndStartsWithNothingProtected) {
  run_job({1});
  start();
  EXPECT_REFUSED(VELOC_Mem_unprotect(0), "not protected");
  EXPECT_TRUE(restores(1));
}

TEST_P(UnlikeVeloc, CheckpointingSomeRegionsWorks) {
  start();
  std::array numbers{10, 11, 12};
  for (int id = 0; id < 3; ++id) ASSERT_DONE(VELOC_Mem_protect(id, &numbers[id], 1, sizeof(int)));
  const std::array some{1, 99};
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Checkpoint_selective(VELOC_CKPT_SOME, some.data(), 2));
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  numbers = {};
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, testing::ElementsAre(0, 11, 0));
}

using UnlikeVelocSettings = SingleProcess;

TEST_F(UnlikeVelocSettings, BadSettingsReturnAnErrorAndInitCanBeTriedAgain) {
  const std::string file = place.settings_file();
  EXPECT_REFUSED(VELOC_Init_single(0, file.c_str()), file);
  place.configure(place.both_tiers() + "mode = fast\n");
  EXPECT_REFUSED(VELOC_Init_single(0, file.c_str()), "veloc.cfg:4: bad value for mode");
  place.configure("mode = sync\n");
  EXPECT_REFUSED(VELOC_Init_single(0, file.c_str()), "nowhere to keep checkpoints");
  start();
  save({1});
  EXPECT_TRUE(restores(1));
}

TEST_F(UnlikeVelocSettings, TheModeHasADefault) {
  place.configure(place.both_tiers());
  ASSERT_DONE(VELOC_Init_single(0, place.settings_file().c_str()));
  save({1});
  EXPECT_TRUE(restores(1));
}

}  // namespace
}  // namespace perdure::drop_in_test
