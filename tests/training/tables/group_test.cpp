#include <limits>

#include "training/tables/trainer.hpp"

namespace perdure::tables {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;
using IdList = std::vector<RowId>;
using Floats = std::vector<float>;

Floats items_of(Group& group, const IdList& ids) {
  Floats values(ids.size() * 4);
  EXPECT_OK(group.lookup(1, ids, values.data()));
  return values;
}

TEST(Group, ChangesAreSeenOnceTheyAreCommitted) {
  const auto group = volatile_group();
  ASSERT_OK(group->assign(1, IdList{7}, Floats{1, 2, 3, 4}.data()));
  EXPECT_THAT(items_of(*group, {7}), ElementsAre(0, 0, 0, 0));
  ASSERT_OK(group->commit(1, "here"));
  EXPECT_THAT(items_of(*group, {7}), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(group->progress().cursor, "here");
}

TEST(Group, GradientsOfOneBatchAreAddedUpBeforeTheStep) {
  const auto group = volatile_group();
  const Descent adagrad{1, true, 1e-20F};
  const IdList one_bag{0};
  ASSERT_OK(group->descend(1, {IdList{5, 5, 6, 7}, one_bag, nullptr, true}, Floats(4, 4).data(),
                           adagrad));
  ASSERT_OK(
      group->descend(1, {IdList{5}, one_bag, Floats{2}.data()}, Floats(4, 0.5).data(), adagrad));
  ASSERT_OK(group->commit(1, ""));
  Floats rows(10);
  ASSERT_OK(group->scan(1, 5, 2, rows.data()));
  EXPECT_THAT(rows, ElementsAre(-1, -1, -1, -1, 9, -1, -1, -1, -1, 1));
}

TEST(Group, AWeightThatIsNotFiniteSpoilsNoRow) {
  const auto group = volatile_group();
  const IdList one_bag{0};
  const Floats weight{std::numeric_limits<float>::quiet_NaN()};
  const Descent sgd{1, false, 0};
  EXPECT_THAT(
      outcome_of(group->descend(1, {IdList{5}, one_bag, weight.data()}, Floats(4, 1).data(), sgd)),
      HasSubstr("infinite or not a number"));
  ASSERT_OK(group->commit(1, ""));
  EXPECT_THAT(items_of(*group, {5}), ElementsAre(0, 0, 0, 0));
}

TEST(Group, RowsThatWereFetchedEarlyAreMendedToTheSameBits) {
  for (const bool threaded : {false, true}) {
    const auto group =
        sure(group_on(make_volatile_medium(training_seed().layout), {{.threaded = threaded}}));
    for (std::uint64_t batch = 1; batch <= 30; ++batch) {
      ASSERT_OK(group->prepare(0, batch + 2, {ids_of_batch(batch + 2)}));
      ASSERT_OK(train_batch(*group));
    }
    EXPECT_EQ(image_of(*group), expected_image(30));
    EXPECT_TRUE(threaded || group->statistics()->rows_mended > 30);
  }
}

TEST(Group, CorrectedSumsAreCloseButNotExact) {
  const auto exact = volatile_group();
  const auto corrected = volatile_group({.corrects_sums = true});
  ASSERT_OK(train_to(*exact, 30));
  ASSERT_OK(train_to(*corrected, 30));
  Floats expected(700 * 20);
  Floats rows(700 * 20);
  ASSERT_OK(exact->scan(0, 0, 700, expected.data()));
  ASSERT_OK(corrected->scan(0, 0, 700, rows.data()));
  EXPECT_NE(rows, expected);
  EXPECT_THAT(rows, Pointwise(FloatNear(1e-3F), expected));
}

TEST(Group, DenseWeightsLagByNoMoreThanTheyMay) {
  Sandbox sandbox;
  const auto group = volatile_group({.dense_lag = 2});
  std::vector<std::uint64_t> dense_batches;
  while (group->progress().batch < 6) {
    ASSERT_OK(train_batch(*group));
    dense_batches.push_back(group->progress().dense_batch);
  }
  EXPECT_THAT(dense_batches, ElementsAre(1, 1, 1, 4, 4, 4));
  EXPECT_THAT(outcome_of(group->commit(7, "")), HasSubstr("would lag by more than 2"));
  ASSERT_OK(group->close());
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("their dense weights at batch 4")));
}

TEST(Group, AMistakeIsExplainedAndLeavesTheLastBatchWhole) {
  const auto group = volatile_group();
  ASSERT_OK(train_to(*group, 2));
  Floats room(64);
  const auto says = [](const Status& outcome, const char* text) {
    EXPECT_THAT(outcome_of(outcome), HasSubstr(text));
  };
  says(group->lookup(1, IdList{0, 60}, room.data()), "id 60, at position 1, is out of range");
  says(group->assign(1, IdList{-1}, room.data()), "items has the rows 0 to 59");
  says(group->pool(1, {IdList{1, 2}, IdList{0, 3}}, room.data()), "bag 1 starts at 3");
  says(group->pool(1, {IdList{1, 2}, IdList{1}}, room.data()), "bag 0 starts at 1");
  says(group->pool(1, {IdList{1, 2}, IdList{}}, room.data()), "no bags");
  says(group->prepare(1, 2, {}), "cannot prepare batch 2");
  says(group->prepare(1, 6, {}), "one of the next 3");
  says(group->descend(1, {IdList{1}}, room.data(), {NAN}), "no learning rate");
  says(group->descend(1, {IdList{1}}, room.data(), {1, true, 0}), "epsilon");
  says(group->commit(4, ""), "can't follow batch 2");
  says(group->commit(3, std::string(longest_cursor + 1, 'x')), "cursor");
  says(status_of(group->find("user")), "the nearest is users");

  ASSERT_OK(group->assign(1, IdList{3}, room.data()));
  says(group->descend(1, {IdList{4}}, room.data(), {1}), "either new values, or gradients");
  says(train_batch(*group), "row 3 of items is given new values twice");
  EXPECT_EQ(image_of(*group), expected_image(2));
  ASSERT_OK(train_to(*group, 4));
  EXPECT_EQ(image_of(*group), expected_image(4));
}

TEST(Layout, IsRefusedUnlessItsNamesAndSizesAreSound) {
  EXPECT_THAT(outcome_of(make_layout({{"a/b", 1, 1}})), HasSubstr("can't name a table"));
  EXPECT_THAT(outcome_of(make_layout({{"a", 1, 1}, {"a", 1, 1}})), HasSubstr("two tables"));
  for (const TableShape& shape :
       Layout{{"a", 0, 1}, {"a", 1, 0}, {"a", UINT64_MAX, 1}, {"a", 1, 1 << 20}}) {
    EXPECT_THAT(outcome_of(make_layout({shape})), HasSubstr("can't have"));
  }
}

}  // namespace
}  // namespace perdure::tables
