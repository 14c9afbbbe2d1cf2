// Checkpoints that are put together region by region.

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::ElementsAre;

class Begin : public StoreTest {
 protected:
  Begin() {
    run.protect("first", first);
    run.protect("second", second);
  }

  int first = 1;
  int second = 2;
  Checkpointer run{"run"};
};

TEST_F(Begin, OnlyWhatWasAddedIsStoredWithItsValueAtTheAdd) {
  run.begin(1);
  run.add("first");
  first = 100;
  run.add("extra", std::vector<double>{1, 2});
  run.commit();

  run.select();
  EXPECT_THAT(run.read<int>("first"), ElementsAre(1));
  EXPECT_THAT(run.read<double>("extra"), ElementsAre(1, 2));
  EXPECT_FALSE(run.stored("second").has_value());
}

TEST_F(Begin, ANameAddedTwiceKeepsTheLaterBytes) {
  run.begin(1);
  run.add_all();
  second = 200;
  run.add("second");
  run.commit();

  run.select();
  EXPECT_EQ(run.stored().size(), 2U);
  EXPECT_THAT(run.read<int>("second"), ElementsAre(200));
}

TEST_F(Begin, AFailedAddFailsItsCommitButNotTheNext) {
  run.begin(1);
  EXPECT_THAT([&] { run.add("third"); }, fails_with(PERDURE_ERROR_NOT_FOUND, "\"third\""));
  run.add_all();
  EXPECT_THAT([&] { run.commit(); }, fails_with(PERDURE_ERROR_NOT_FOUND, "\"third\""));
  EXPECT_EQ(run.select(), std::nullopt);

  run.begin(2);
  run.commit();
  EXPECT_EQ(run.select(), 2);
}

TEST_F(Begin, AddCommitAndAbortNeedABegin) {
  const auto out_of_order = fails_with(PERDURE_ERROR_WRONG_STATE);
  EXPECT_THAT([&] { run.add("first"); }, out_of_order);
  EXPECT_THAT([&] { run.add_all(); }, out_of_order);
  EXPECT_THAT([&] { run.add("extra", 1); }, out_of_order);
  EXPECT_THAT([&] { run.commit(); }, out_of_order);
  EXPECT_THAT([&] { run.abort(); }, out_of_order);
  EXPECT_NO_THROW(run.fence());
  EXPECT_NO_THROW(run.close());
}

TEST_F(Begin, CallsOutOfOrderLeaveTheOpenCheckpointIntact) {
  const auto out_of_order = fails_with(PERDURE_ERROR_WRONG_STATE);
  run.begin(1);
  run.add_all();
  EXPECT_THAT([&] { run.begin(2); }, out_of_order);
  EXPECT_THAT([&] { run.checkpoint(2); }, out_of_order);
  EXPECT_THAT([&] { run.start(2); }, out_of_order);
  EXPECT_THAT([&] { run.restore(); }, out_of_order);
  run.commit();
  EXPECT_EQ(run.restore(), 1);
}

TEST_F(Begin, WaitAndDueLeaveTheOpenCheckpointIntact) {
  run.begin(1);
  run.add_all();
  EXPECT_FALSE(run.due());
  EXPECT_EQ(run.wait(), Level::none);
  run.commit();
  EXPECT_EQ(run.restore(), 1);
}

TEST_F(Begin, CloseDropsAnOpenCheckpointWithAWarning) {
  run.begin(1);
  run.add_all();
  testing::internal::CaptureStderr();
  run.close();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("never committed"));
  EXPECT_EQ(Checkpointer{"run"}.select(), std::nullopt);
}

TEST_F(Begin, VersionsRunFromZeroToTheLargestInteger) {
  const auto negative = fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "negative");
  EXPECT_THAT([&] { run.begin(-1); }, negative);
  EXPECT_THAT([&] { run.checkpoint(-1); }, negative);
  EXPECT_THAT([&] { run.restore(-3); }, negative);
  for (const std::int64_t version : {INT64_MAX, std::int64_t{0}}) {
    run.checkpoint(version);
    EXPECT_EQ(run.restore(), version);
  }
}

}  // namespace
}  // namespace perdure::test
