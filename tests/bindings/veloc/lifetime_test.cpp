#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "single_process.hpp"

extern "C" int round_trip_in_c(const char* settings_file, char* text);

namespace perdure::drop_in_test {
namespace {

class Lifetime : public InEachMode {
 protected:
  /// Runs `body` in a child, which then calls exit, and returns its wait status.
  template <class Body>
  static int in_child(const Body& body) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      body();
      std::exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  void take_version_one() {
    start();
    data = data_for(1);
    protect_data();
    EXPECT_DONE(VELOC_Checkpoint("heat", 1));
  }
};
RUN_IN_EACH_MODE(Lifetime);

TEST_P(Lifetime, AProgramInCRestoresWhatItSaved) {
  place.configure("mode = " + mode() + '\n' + place.both_tiers());
  std::string text = "kept";
  EXPECT_DONE(round_trip_in_c(place.settings_file().c_str(), text.data()));
  EXPECT_EQ(text, "kept");
}

TEST_P(Lifetime, TheEnvironmentAloneCanHoldTheSettings) {
  const auto job = [&] {
    setenv("VELOC_SCRATCH", place.scratch().c_str(), 1);
    setenv("VELOC_MODE", mode().c_str(), 1);
    EXPECT_DONE(VELOC_Init_single(0, ""));
    save({1});
    EXPECT_DONE(VELOC_Finalize(1));
    EXPECT_DONE(VELOC_Init_single(0, nullptr));
    EXPECT_TRUE(restores(1));
  };
  EXPECT_EQ(in_child(job), 0);
}

TEST_P(Lifetime, ASecondInitChangesNothing) {
  take_version_one();
  ASSERT_DONE(VELOC_Init_single(9, "no such file"));
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
}

TEST_P(Lifetime, FinalizeWithoutDrainingLosesNoVersion) {
  take_version_one();
  ASSERT_DONE(VELOC_Finalize(0));
  start();
  EXPECT_TRUE(restores(1));
}

TEST_P(Lifetime, ExitWithoutFinalizeDrainsTheFlush) {
  ASSERT_EQ(in_child([&] { take_version_one(); }), 0);
  fs::remove_all(place.scratch());
  start();
  EXPECT_TRUE(restores(1));
}

TEST_P(Lifetime, ExitInsideACheckpointKeepsTheVersionBefore) {
  const auto job = [&] {
    take_version_one();
    EXPECT_DONE(VELOC_Checkpoint_begin("heat", 2));
    EXPECT_DONE(VELOC_Checkpoint_mem());
  };
  EXPECT_THAT(printed_by([&] { EXPECT_EQ(in_child(job), 0); }), IsOneErrorWith("not been ended"));
  start();
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
}

TEST_P(Lifetime, AForkedChildCannotUseOrDisturbItsParentsClient) {
  take_version_one();
  ASSERT_DONE(VELOC_Checkpoint_wait());
  const auto child = [&] {
    EXPECT_REFUSED(VELOC_Checkpoint("heat", 2), "not initialized in this process");
    _exit(HasFailure() ? 1 : 0);  // A leak checker can't see what the parent's threads hold.
  };
  EXPECT_EQ(in_child(child), 0);
  save({3});
  EXPECT_TRUE(restores(3));
}

TEST_P(Lifetime, UnprotectingEndsWriteTrackingSoThatAMappingCanGrow) {
  const std::string warning =
      printed_by([&] { start(place.both_tiers() + "\nwrite_tracking = true\n"); });
  if (!warning.empty()) GTEST_SKIP() << warning;
  constexpr std::size_t size = 16 << 20;
  for (const bool clears : {false, true}) {
    void* const memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_DONE(VELOC_Mem_protect(0, memory, size / 2, 1));
    ASSERT_DONE(VELOC_Checkpoint("heat", clears ? 2 : 1));
    ASSERT_DONE(clears ? VELOC_Mem_clear() : VELOC_Mem_unprotect(0));
    void* const grown = mremap(memory, size, 2 * size, MREMAP_MAYMOVE);
    ASSERT_NE(grown, MAP_FAILED);
    munmap(grown, 2 * size);
  }
}

}  // namespace
}  // namespace perdure::drop_in_test
