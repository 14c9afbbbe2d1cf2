#include <array>
#include <cstdint>

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

class Misuse : public SingleProcess {
 protected:
  std::array<char, VELOC_MAX_NAME> buffer{};
};

TEST_F(Misuse, EveryCallFailsBeforeInit) {
  const char* const words = "not initialized";
  EXPECT_REFUSED(VELOC_Finalize(1), words);
  EXPECT_REFUSED(VELOC_Mem_protect(0, data.data(), 1, 1), words);
  EXPECT_REFUSED(VELOC_Mem_unprotect(0), words);
  EXPECT_REFUSED(VELOC_Mem_clear(), words);
  EXPECT_REFUSED(VELOC_Region_protect(0, data.data(), 1, 1, "heat"), words);
  EXPECT_REFUSED(VELOC_Region_unprotect(0, "heat"), words);
  EXPECT_REFUSED(VELOC_Region_clear("heat"), words);
  EXPECT_REFUSED(VELOC_Checkpoint("heat", 1), words);
  EXPECT_REFUSED(VELOC_Checkpoint_begin("heat", 1), words);
  EXPECT_REFUSED(VELOC_Checkpoint_mem(), words);
  EXPECT_REFUSED(VELOC_Checkpoint_selective(VELOC_CKPT_ALL, nullptr, 0), words);
  EXPECT_REFUSED(VELOC_Checkpoint_end(1), words);
  EXPECT_REFUSED(VELOC_Checkpoint_wait(), words);
  EXPECT_REFUSED(VELOC_Checkpoint_finished(), words);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), words);
  EXPECT_REFUSED(VELOC_Restart("heat", 1), words);
  EXPECT_REFUSED(VELOC_Restart_begin("heat", 1), words);
  EXPECT_REFUSED(VELOC_Recover_size(0), words);
  EXPECT_REFUSED(VELOC_Recover_mem(), words);
  EXPECT_REFUSED(VELOC_Recover_selective(VELOC_RECOVER_ALL, nullptr, 0), words);
  EXPECT_REFUSED(VELOC_Restart_end(1), words);
  EXPECT_REFUSED(VELOC_Route_file("x", buffer.data()), words);
  EXPECT_REFUSED(VELOC_Cleanup("heat"), words);
}

TEST_F(Misuse, InitWithACommunicatorNeedsMpi) {
  EXPECT_REFUSED(VELOC_Init(MPI_COMM_WORLD, ""), "MPI_Init");
}

TEST_F(Misuse, ASecondFinalizeFails) {
  start();
  ASSERT_DONE(VELOC_Finalize(0));
  EXPECT_REFUSED(VELOC_Finalize(0), "not initialized");
}

TEST_F(Misuse, BadNamesAreRefusedAndDoNotDisturbLaterCheckpoints) {
  start();
  protect_data();
  const std::string too_long(128, 'n');
  for (const char* name :
       std::array<const char*, 5>{nullptr, "", "../up", "a b", too_long.c_str()}) {
    const char* const words = "can't name a checkpoint";
    EXPECT_REFUSED(VELOC_Checkpoint(name, 1), words);
    EXPECT_REFUSED(VELOC_Checkpoint_begin(name, 1), words);
    EXPECT_REFUSED(VELOC_Restart_test(name, 0), words);
    EXPECT_REFUSED(VELOC_Restart(name, 1), words);
    EXPECT_REFUSED(VELOC_Region_protect(0, data.data(), 1, 1, name), words);
    EXPECT_REFUSED(VELOC_Region_unprotect(0, name), words);
    EXPECT_REFUSED(VELOC_Region_clear(name), words);
    EXPECT_REFUSED(VELOC_Cleanup(name), words);
  }
  save({1});
  EXPECT_TRUE(restores(1));
}

TEST_F(Misuse, NegativeVersionsAreRefused) {
  start();
  protect_data();
  EXPECT_REFUSED(VELOC_Checkpoint("heat", -1), "negative");
  EXPECT_REFUSED(VELOC_Checkpoint_begin("heat", -1), "negative");
  EXPECT_REFUSED(VELOC_Restart_test("heat", -1), "negative");
  EXPECT_REFUSED(VELOC_Restart("heat", no_version), "negative");
  EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
  EXPECT_DONE(VELOC_Finalize(1));
}

TEST_F(Misuse, ImpossibleRegionsAreRefused) {
  start();
  EXPECT_REFUSED(VELOC_Mem_protect(0, nullptr, 1, 1), "null address");
  EXPECT_REFUSED(VELOC_Mem_protect(0, data.data(), SIZE_MAX, 8), "overflows");
  EXPECT_REFUSED(VELOC_Mem_unprotect(0), "not protected");
}

TEST_F(Misuse, CallsThatCannotNestLeaveTheOpenCheckpointIntact) {
  start();
  data = data_for(1);
  protect_data();
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  const char* const words = "has not been ended";
  EXPECT_REFUSED(VELOC_Checkpoint_begin("heat", 2), words);
  EXPECT_REFUSED(VELOC_Checkpoint("heat", 2), words);
  EXPECT_REFUSED(VELOC_Checkpoint_wait(), words);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), words);
  EXPECT_REFUSED(VELOC_Restart_begin("heat", 1), words);
  EXPECT_REFUSED(VELOC_Cleanup("heat"), words);
  ASSERT_DONE(VELOC_Checkpoint_mem());
  ASSERT_DONE(VELOC_Checkpoint_end(1));
  EXPECT_TRUE(restores(1));
}

TEST_F(Misuse, StepsWithoutABeginAreRefused) {
  start();
  protect_data();
  EXPECT_REFUSED(VELOC_Checkpoint_mem(), "no checkpoint has begun");
  EXPECT_REFUSED(VELOC_Checkpoint_end(1), "no checkpoint has begun");
  EXPECT_REFUSED(VELOC_Recover_mem(), "no restart has begun");
  EXPECT_REFUSED(VELOC_Recover_size(0), "no restart has begun");
  EXPECT_REFUSED(VELOC_Route_file("x", buffer.data()), "no checkpoint or restart has begun");
}

TEST_F(Misuse, ACheckpointWithAFailedStepIsNotPublished) {
  start();
  protect_data();
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 1));
  ASSERT_DONE(VELOC_Checkpoint_mem());
  EXPECT_REFUSED(VELOC_Checkpoint_selective(3, nullptr, 0), "selection is invalid");
  EXPECT_REFUSED(VELOC_Checkpoint_selective(VELOC_CKPT_SOME, nullptr, 1), "selection is invalid");
  EXPECT_REFUSED(VELOC_Checkpoint_selective(VELOC_CKPT_SOME, nullptr, 0), "nothing to save");
  EXPECT_REFUSED(VELOC_Route_file(nullptr, buffer.data()), "not the path of a file");
  EXPECT_REFUSED(VELOC_Route_file("folder/", buffer.data()), "not the path of a file");
  EXPECT_REFUSED(VELOC_Route_file("x", nullptr), "null");
  EXPECT_REFUSED(VELOC_Checkpoint_end(1), "version 1 of heat was not saved");
  EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
}

TEST_F(Misuse, FinalizeDropsACheckpointThatWasNotEnded) {
  start();
  save({1});
  ASSERT_DONE(VELOC_Checkpoint_begin("heat", 2));
  ASSERT_DONE(VELOC_Checkpoint_mem());
  EXPECT_REFUSED(VELOC_Finalize(1), "has not been ended");
  start();
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
}

TEST_F(Misuse, RestartEndMayBeLeftOutOrRepeated) {
  start();
  save({1});
  ASSERT_DONE(VELOC_Restart_begin("heat", 1));
  save({2});
  EXPECT_TRUE(restores(2));
  EXPECT_DONE(VELOC_Restart_end(1));
}

}  // namespace
}  // namespace perdure::drop_in_test
