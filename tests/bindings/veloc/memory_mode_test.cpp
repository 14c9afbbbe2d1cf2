#include <array>
#include <climits>
#include <thread>

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class MemoryMode : public InEachMode {
 protected:
  /// Protects each of `numbers` under its index.
  void protect_numbers() {
    for (int id = 0; id < 3; ++id) ASSERT_DONE(VELOC_Mem_protect(id, &numbers[id], 1, sizeof(int)));
  }

  std::array<int, 3> numbers{10, 11, 12};
};
RUN_IN_EACH_MODE(MemoryMode);

TEST_P(MemoryMode, ANewLaunchRestoresTheNewestVersionAndNothingIsPrinted) {
  EXPECT_THAT(printed_by([&] {
                start();
                save({1, 2});
                relaunch();
                EXPECT_EQ(VELOC_Restart_test("heat", 0), 2);
                EXPECT_TRUE(restores(2));
                EXPECT_DONE(VELOC_Finalize(1));
              }),
              IsEmpty());
}

TEST_P(MemoryMode, ThePersistentTierIsEnoughAfterScratchIsLost) {
  start();
  save({1});
  ASSERT_DONE(VELOC_Finalize(1));
  fs::remove_all(place.scratch());
  start();
  EXPECT_TRUE(restores(1));
}

TEST_P(MemoryMode, EitherTierCanBeLeftOut) {
  const std::string scratch_on_disk = "scratch = " + (place.disk / "scratch").string() + '\n';
  for (const std::string& tier : {place.scratch_line(), scratch_on_disk, place.persistent_line()}) {
    start(tier);
    save({4});
    relaunch(tier);
    EXPECT_TRUE(restores(4)) << tier;
    ASSERT_DONE(VELOC_Finalize(1));
  }
}

TEST_P(MemoryMode, RestartTestGivesTheHighestVersionWithinTheLimit) {
  start();
  EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
  save({30, 10, 20});
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 30);
  EXPECT_EQ(VELOC_Restart_test("heat", 29), 20);
  EXPECT_EQ(VELOC_Restart_test("heat", 10), 10);
  EXPECT_EQ(VELOC_Restart_test("heat", 9), no_version);
  EXPECT_EQ(VELOC_Restart_test("other", 0), no_version);
}

TEST_P(MemoryMode, VersionsRunFromZeroToTheLargestInt) {
  start();
  save({0});
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 0);
  save({INT_MAX});
  EXPECT_EQ(VELOC_Restart_test("heat", 0), INT_MAX);
  EXPECT_TRUE(restores(0));
}

TEST_P(MemoryMode, RestartTakesExactlyTheVersionAskedFor) {
  start();
  save({1, 3});
  ASSERT_EQ(VELOC_Restart_test("heat", 0), 3);
  EXPECT_TRUE(restores(1));
  EXPECT_REFUSED(VELOC_Restart("heat", 2), "no complete version 2 of heat");
  EXPECT_EQ(data, data_for(1));
}

TEST_P(MemoryMode, AVersionRewrittenAfterRestartTestRestoresAsRewritten) {
  start();
  save({1});
  ASSERT_EQ(VELOC_Restart_test("heat", 0), 1);
  data[0] = 7;
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  data[0] = 0;
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_EQ(data[0], 7U);
}

TEST_P(MemoryMode, BuffersMayChangeBetweenMemAndEnd) {
  start();
  protect_numbers();
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Checkpoint_mem());
  numbers = {};
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, ElementsAre(10, 11, 12));
}

TEST_P(MemoryMode, AnyIdIsAllowedAndProtectingItAgainReplacesIt) {
  start();
  ASSERT_DONE(VELOC_Mem_protect(INT_MIN, numbers.data(), 1, sizeof(int)));
  ASSERT_DONE(VELOC_Mem_protect(INT_MIN, &numbers[1], 2, sizeof(int)));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  numbers = {};
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, ElementsAre(0, 11, 12));
}

TEST_P(MemoryMode, UnprotectedAndClearedRegionsAreLeftOut) {
  start();
  protect_numbers();
  ASSERT_DONE(VELOC_Mem_unprotect(1));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  numbers = {};
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, ElementsAre(10, 0, 12));
  ASSERT_DONE(VELOC_Mem_clear());
  EXPECT_REFUSED(VELOC_Checkpoint("heat", 2), "no region is protected");
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
}

TEST_P(MemoryMode, ASeriesUsesTheSharedRegionsOnlyWhileItHasNoneOfItsOwn) {
  start();
  ASSERT_DONE(VELOC_Mem_protect(0, numbers.data(), 1, sizeof(int)));
  ASSERT_DONE(VELOC_Region_protect(0, &numbers[1], 1, sizeof(int), "own"));
  ASSERT_DONE(VELOC_Region_protect(1, &numbers[2], 1, sizeof(int), "own"));
  ASSERT_DONE(VELOC_Region_unprotect(1, "own"));
  ASSERT_DONE(VELOC_Checkpoint("own", 1));
  numbers = {};
  ASSERT_DONE(VELOC_Restart("own", 1));
  EXPECT_THAT(numbers, ElementsAre(0, 11, 0));
  ASSERT_DONE(VELOC_Region_clear("own"));
  ASSERT_DONE(VELOC_Restart("own", 1));
  EXPECT_THAT(numbers, ElementsAre(11, 11, 0));
}

TEST_P(MemoryMode, SelectiveCheckpointsAddUp) {
  start();
  protect_numbers();
  const std::array first_two{0, 1};
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Checkpoint_selective(VELOC_CKPT_REST, first_two.data(), 2));
  numbers = {20, 21, 22};
  ASSERT_DONE(VELOC_Checkpoint_selective(VELOC_CKPT_SOME, first_two.data(), 1));
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  numbers = {};
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, ElementsAre(20, 0, 12));
}

TEST_P(MemoryMode, RecoveryCanGoInStepsWithSizesKnownFirst) {
  start();
  protect_numbers();
  data = data_for(1);
  ASSERT_DONE(VELOC_Mem_protect(1, data.data(), 5, 8));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  relaunch();

  numbers = {};
  const int first = 0;
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  EXPECT_EQ(VELOC_Recover_size(1), 40);
  EXPECT_EQ(VELOC_Recover_size(99), 0);
  ASSERT_DONE(VELOC_Mem_protect(0, numbers.data(), 1, sizeof(int)));
  ASSERT_DONE(VELOC_Recover_selective(VELOC_RECOVER_SOME, &first, 1));
  EXPECT_THAT(numbers, ElementsAre(10, 0, 0));

  numbers = {};
  Data sized(5);
  protect_numbers();
  ASSERT_DONE(VELOC_Mem_protect(1, sized.data(), sized.size(), 8));
  ASSERT_DONE(VELOC_Recover_selective(VELOC_RECOVER_REST, &first, 1));
  EXPECT_THAT(numbers, ElementsAre(0, 0, 12));
  EXPECT_EQ(sized, data_for(1, 5));
  ASSERT_DONE(VELOC_Recover_mem());
  EXPECT_THAT(numbers, ElementsAre(10, 0, 12));
  EXPECT_DONE(VELOC_Restart_end(1));
}

TEST_P(MemoryMode, ALargerBufferKeepsItsTail) {
  start();
  ASSERT_DONE(VELOC_Mem_protect(0, numbers.data(), 2, sizeof(int)));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  numbers = {1, 2, 3};
  ASSERT_DONE(VELOC_Mem_protect(0, numbers.data(), 3, sizeof(int)));
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_THAT(numbers, ElementsAre(10, 11, 3));
}

TEST_P(MemoryMode, ARegionThatDoesNotFitFailsTheRestartBeforeAnyBufferChanges) {
  start();
  protect_numbers();
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  numbers = {};
  ASSERT_DONE(VELOC_Mem_protect(2, &numbers[2], 1, 1));
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "it has 4 bytes, but only 1 are protected");
  ASSERT_DONE(VELOC_Mem_unprotect(2));
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "it is not protected");
  EXPECT_THAT(numbers, ElementsAre(0, 0, 0));
}

TEST_P(MemoryMode, TenThousandRegionsComeBack) {
  start();
  data = data_for(1, 10000);
  for (int id = 0; id < 10000; ++id) ASSERT_DONE(VELOC_Mem_protect(id, &data[id], 1, 8));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  std::fill(data.begin(), data.end(), 0);
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_EQ(data, data_for(1, 10000));
}

TEST_P(MemoryMode, CheckpointFinishedIsOneOnceTheFlushIsDone) {
  start();
  protect_data();
  EXPECT_EQ(VELOC_Checkpoint_finished(), 1);
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Checkpoint_mem());
  EXPECT_EQ(VELOC_Checkpoint_finished(), 0);
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  while (VELOC_Checkpoint_finished() == 0) std::this_thread::yield();
  EXPECT_EQ(shard_files(place.persistent(), 1).size(), 1U);
}

TEST_P(MemoryMode, EachIdHasVersionsOfItsOwn) {
  start(place.both_tiers(), 7);
  save({5});
  relaunch(place.both_tiers(), 8);
  EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
  save({2});
  relaunch(place.both_tiers(), 7);
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 5);
}

TEST_P(MemoryMode, CleanupEmptiesScratchAndLeavesThePersistentTier) {
  start();
  save({1});
  ASSERT_DONE(VELOC_Cleanup("heat"));
  EXPECT_THAT(shard_files(place.scratch(), 1), IsEmpty());
  EXPECT_TRUE(restores(1));
}

TEST_P(MemoryMode, CleanupWithdrawsAVersionThatWasOnOffer) {
  start(place.scratch_line());
  save({1});
  ASSERT_EQ(VELOC_Restart_test("heat", 0), 1);
  ASSERT_DONE(VELOC_Cleanup("heat"));
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "no complete version 1");
}

TEST_P(MemoryMode, AFailedFlushIsReportedOnceAndLaterCheckpointsAreTaken) {
  start();
  save({1});
  const fs::path series = shard_file(place.persistent(), 1).parent_path().parent_path();
  const fs::path aside = place.disk / "aside";
  fs::rename(series, aside);
  write_file(series, "in the way");

  int failures = 0;
  const std::string printed = printed_by([&] {
    failures -= VELOC_Checkpoint("heat", 2);
    failures -= VELOC_Checkpoint_wait();
    fs::remove(series);
    fs::rename(aside, series);
    save({3});
  });
  EXPECT_EQ(failures, 1);
  EXPECT_THAT(printed, IsOneErrorWith(series.string()));
  EXPECT_TRUE(restores(3));
}

}  // namespace
}  // namespace perdure::drop_in_test
