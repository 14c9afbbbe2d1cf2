#include <csignal>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using Suspending = StoreTest;

TEST_F(Suspending, SavesClosesAndGivesTheExitStatus) {
  int step = 7;
  Checkpointer run{"run", Options().set("stop_signals", "true")};
  run.protect("step", step);
  EXPECT_FALSE(run.should_stop());
  ASSERT_EQ(std::raise(SIGTERM), 0);
  EXPECT_TRUE(run.should_stop());
  EXPECT_EQ(run.suspend(step), 75);
  EXPECT_THAT([&] { run.suspend(8); }, fails_with(PERDURE_ERROR_WRONG_STATE, "closed"));
  EXPECT_EQ(Checkpointer{"run"}.select(), 7);
}

TEST_F(Suspending, WithoutAVersionKeepsTheLastCheckpointUnlessThatFailed) {
  Checkpointer run{"run"};
  run.checkpoint(3);
  EXPECT_EQ(run.suspend(), 75);
  EXPECT_EQ(Checkpointer{"run"}.select(), 3);
  EXPECT_THAT([] { Checkpointer{"run"}.suspend(-5); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT));
}

}  // namespace
}  // namespace perdure::test
