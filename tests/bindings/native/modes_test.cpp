// The verbs that reach the engine, in each of the places where it can run.

#include <numeric>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class InEachMode : public StoreTest, public testing::WithParamInterface<const char*> {
 protected:
  InEachMode() { use_store(folder, staging, GetParam()); }

  /// Larger than a chunk, and not a multiple of one.
  std::vector<double> grid = std::vector<double>(300'001);
};

INSTANTIATE_TEST_SUITE_P(Native, InEachMode, testing::Values("sync", "thread", "async"),
                         [](const auto& mode) { return mode.param; });

TEST_P(InEachMode, ALaterJobRestoresTheNewestVersion) {
  Checkpointer writer{"run"};
  writer.protect("grid", grid);
  for (const int version : {10, 20, 30}) {
    std::iota(grid.begin(), grid.end(), version);
    EXPECT_EQ(writer.checkpoint(version).earlier_failure, std::nullopt);
  }
  writer.close();

  std::vector<double> restored;
  Checkpointer reader{"run"};
  reader.protect("grid", restored);
  EXPECT_EQ(reader.restore(), 30);
  EXPECT_EQ(restored, grid);
}

TEST_P(InEachMode, AJobRollsBackAndWritesOn) {
  int step = 0;
  Checkpointer run{"run"};
  run.protect("step", step);
  for (step = 1; step <= 3; ++step) {
    run.checkpoint(step);
    run.wait();
  }
  EXPECT_EQ(run.restore(1), 1);
  EXPECT_EQ(step, 1);

  step = 200;
  run.checkpoint(2);
  step = 0;
  EXPECT_EQ(run.restore(), 2);
  EXPECT_EQ(step, 200);
}

TEST_P(InEachMode, WaitReturnsTheLevelReached) {
  Checkpointer run{"run"};
  run.protect("grid", grid);
  EXPECT_EQ(run.wait(), Level::none);
  run.checkpoint(1);
  EXPECT_EQ(run.wait(), best_level(folder));
}

TEST_P(InEachMode, TwoPhasesSaveTheValuesFromBeforeTheFence) {
  Checkpointer run{"run"};
  run.protect("grid", grid);
  std::fill(grid.begin(), grid.end(), 1);
  run.start(1);
  EXPECT_EQ(run.fence().earlier_failure, std::nullopt);
  std::fill(grid.begin(), grid.end(), 2);

  EXPECT_EQ(run.restore(), 1);
  EXPECT_THAT(grid, Each(1));
}

TEST_P(InEachMode, CloseImpliesAFence) {
  Checkpointer run{"run"};
  run.protect("grid", grid);
  run.start(4);
  run.close();
  EXPECT_EQ(Checkpointer{"run"}.select(), 4);
}

TEST_P(InEachMode, AnAbortedCheckpointIsNeverOffered) {
  Checkpointer run{"run"};
  run.protect("grid", grid);
  run.checkpoint(1);
  run.begin(2);
  run.add_all();
  run.abort();
  run.close();
  EXPECT_EQ(Checkpointer{"run"}.select(), 1);
}

TEST_P(InEachMode, TheDestructorFinishesTheFlush) {
  {
    Checkpointer run{"run"};
    run.protect("grid", grid);
    run.checkpoint(7);
  }
  setenv("PERDURE_STAGING_DIR", make_folder(staging).c_str(), 1);
  EXPECT_EQ(Checkpointer{"run"}.select(), 7);
}

TEST_P(InEachMode, ACleanCloseLeavesNoStaging) {
  Checkpointer run{"run"};
  run.protect("grid", grid);
  run.checkpoint(1);
  run.close();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(staging)) {
    EXPECT_FALSE(entry.is_regular_file() && entry.file_size() > 0) << entry.path();
  }
}

TEST_F(StoreTest, ABackgroundFailureIsReturnedByALaterCheckpointAndThrownByWait) {
  int step = 0;
  Checkpointer run{"run"};
  run.protect("step", step);
  run.wait();  // Nothing may be writing to the store while it is replaced.
  std::filesystem::remove_all(folder + "/store");
  std::ofstream(folder + "/store") << "a file in the store's place";

  testing::internal::CaptureStderr();
  std::optional<std::string> failure;
  while (!failure && ++step < 100'000) failure = run.checkpoint(step).earlier_failure;
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("an earlier checkpoint failed"));
  EXPECT_THAT(failure, testing::Optional(HasSubstr(folder + "/store")));
  EXPECT_THROW(run.wait(), Error);
}

TEST_F(StoreTest, DueFollowsTheInterval) {
  const auto is_ever_due = [](const char* interval) {
    Checkpointer run{"run", Options().set("interval", interval)};
    for (int call = 0; call < 10'000; ++call) {
      if (run.due()) return true;
    }
    return false;
  };
  EXPECT_TRUE(is_ever_due("1us"));
  EXPECT_FALSE(is_ever_due("24h"));
}

}  // namespace
}  // namespace perdure::test
