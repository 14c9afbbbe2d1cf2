#include "checkpoint/elastic/planner.hpp"

#include <gmock/gmock.h>

#include "support/sandbox.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::HasSubstr;

SharedInfo band(std::uint64_t first, std::uint64_t count, std::uint64_t total = 10) {
  return std::make_shared<const RegionInfo>(
      RegionInfo{"u", RegionKind::array, ElementType::int32, 4, {count}, {total}, {first}});
}

SharedInfo items(Extents shape, Distribution distribution = Distribution::per_rank) {
  RegionInfo region{"u", RegionKind::array, ElementType::int32, 4, std::move(shape)};
  region.distribution = distribution;
  return std::make_shared<const RegionInfo>(std::move(region));
}

Wish list_wish(std::optional<ItemRange> range = {}) {
  return {items({0}, Distribution::list), /*resizable=*/true, range};
}

/// One region for each rank, or null for none. Those in `differing` have other bytes.
Result<std::vector<RankPlan>> plan_for(const std::vector<SharedInfo>& stored,
                                       const std::vector<Wish>& wishes,
                                       std::uint32_t differing = 99) {
  std::vector<Holding> holdings;
  for (std::uint32_t rank = 0; rank < stored.size(); ++rank) {
    if (stored[rank]) holdings.push_back({rank, stored[rank], {rank == differing ? 1U : 0U}});
  }
  std::vector<std::vector<Wish>> by_rank(wishes.size());
  for (std::size_t rank = 0; rank < wishes.size(); ++rank) {
    if (wishes[rank].info) by_rank[rank].push_back(wishes[rank]);
  }
  return plan_restore({static_cast<std::uint32_t>(stored.size()), holdings}, by_rank);
}

/// "first+count" for each rank, or the error.
std::string ranges_in(const Result<std::vector<RankPlan>>& plans) {
  if (!plans.ok()) return plans.error().message;
  std::string text;
  for (const RankPlan& plan : *plans) {
    const RegionInfo& info = *plan.grants.at(0).info;
    text += fmt::format("{}+{} ", info.offset.at(0), info.shape.at(0));
  }
  return text;
}

TEST(Planner, GapsAndOverlapsNameTheRegionTheSideAndACell) {
  const std::string start = "region \"u\" can't go from 2 ranks to 1: as it is ";
  EXPECT_EQ(outcome_of(plan_for({band(0, 4), band(5, 5)}, {{band(0, 10)}})),
            start + "stored, the ranks leave a gap at cell [4]");
  EXPECT_EQ(outcome_of(plan_for({band(0, 6), band(5, 5)}, {{band(0, 10)}})),
            start + "stored, ranks 0 and 1 overlap at cell [5]");
  EXPECT_EQ(outcome_of(plan_for({band(0, 5), band(5, 5)}, {{band(0, 9)}})),
            start + "protected, the ranks leave a gap at cell [9]");
  // An overlap as large as a gap leaves the number of cells right.
  EXPECT_THAT(outcome_of(plan_for({band(0, 10)}, {{band(0, 5)}, {band(4, 5)}})),
              HasSubstr("protected, ranks 0 and 1 overlap at cell [4]"));
}

TEST(Planner, AnotherGlobalShapeIsAMismatch) {
  EXPECT_THAT(outcome_of(plan_for({band(0, 10)}, {{band(0, 5, 12)}, {band(5, 7, 12)}})),
              HasSubstr("\"u\" is stored as int32[10] at [0] of [10], but protected as int32[5]"));
  EXPECT_THAT(outcome_of(plan_for({band(0, 5), band(5, 5, 12)}, {{band(0, 10)}})),
              HasSubstr("but rank 1 has int32[5] at [5] of [12]"));
}

TEST(Planner, RanksThatKeepTheirBoxesNeedNotFillTheArray) {
  const auto plans = plan_for({band(0, 2), band(7, 1)}, {{band(0, 2)}, {band(7, 1)}});
  EXPECT_EQ(ranges_in(plans), "0+2 7+1 ");
  EXPECT_TRUE(plans->front().keeps_shards);
}

TEST(Planner, ARankWithoutTheRegionCountsAsAnEmptyBox) {
  EXPECT_OK(plan_for({nullptr, band(0, 10)}, {{band(0, 3)}, {}, {band(3, 7)}}));
}

TEST(Planner, AListStaysWithItsRanksOrIsSplitEvenlyOrAsChosen) {
  const std::vector<SharedInfo> stored{items({9}, Distribution::list),
                                       items({2}, Distribution::list)};
  EXPECT_EQ(ranges_in(plan_for(stored, {list_wish(), list_wish()})), "0+9 9+2 ");
  EXPECT_EQ(ranges_in(plan_for(stored, {list_wish(), list_wish(), list_wish()})), "0+4 4+4 8+3 ");
  EXPECT_EQ(ranges_in(plan_for(stored, {list_wish({{1, 10}}), list_wish({{0, 1}})})), "1+10 0+1 ");
  EXPECT_EQ(ranges_in(plan_for({items({9}), items({2})}, {list_wish()})), "0+11 ");
}

TEST(Planner, OnTheSameRanksAListIsProtectedByEachThatStoredItems) {
  const SharedInfo nine = items({9}, Distribution::list);
  const std::vector<SharedInfo> stored{nine, items({2}, Distribution::list)};
  EXPECT_THAT(outcome_of(plan_for(stored, {list_wish(), {}})),
              AllOf(HasSubstr("region \"u\""), HasSubstr("rank 1 stored 2 of its items")));
  EXPECT_TRUE(plan_for(stored, {{}, list_wish()}).is(ErrorKind::mismatch));
  EXPECT_OK(plan_for(stored, {list_wish({{0, 11}}), {}}));
  EXPECT_OK(plan_for(stored, {{}, {}}));
  EXPECT_OK(plan_for({nine, items({0}, Distribution::list)}, {list_wish(), {}}));
}

TEST(Planner, ChosenRangesMustTakeEachItemOnce) {
  const auto chosen = [](std::optional<ItemRange> one, std::optional<ItemRange> other) {
    return outcome_of(
        plan_for({items({10}, Distribution::list)}, {list_wish(one), list_wish(other)}));
  };
  EXPECT_THAT(chosen({{0, 4}}, {{5, 5}}), AllOf(HasSubstr("\"u\""), HasSubstr("gap at item 4")));
  EXPECT_THAT(chosen({{0, 6}}, {{5, 5}}), HasSubstr("overlap at item 5"));
  EXPECT_THAT(chosen({{0, 5}}, {{5, UINT64_MAX}}), HasSubstr("but there are 10"));
  EXPECT_THAT(chosen({{0, 5}}, {}), HasSubstr("only one has chosen"));
}

TEST(Planner, AListThatCannotBeResizedMustHaveItsShare) {
  EXPECT_THAT(outcome_of(plan_for({items({4}), items({4})}, {{items({4}, Distribution::list)}})),
              HasSubstr("rank 0 gets 8 items, but protects 4"));
}

TEST(Planner, ARegionWithoutALayoutMovesOnlyIfAllRanksHadTheSame) {
  const std::vector<Wish> three(3, {items({5})});
  EXPECT_OK(plan_for({items({5}), items({5})}, three));
  EXPECT_THAT(
      outcome_of(plan_for({items({5}), items({5})}, three, /*differing=*/1)),
      AllOf(HasSubstr("region \"u\" can't go from 2 ranks to 3: it differed between ranks 0 "
                      "and 1"),
            HasSubstr("protect it as a list")));
  EXPECT_THAT(outcome_of(plan_for({items({5}), nullptr}, three)),
              HasSubstr("only 1 rank stored it"));
}

TEST(Planner, FromOneRankOnlyASingleValueMovesUndeclared) {
  EXPECT_OK(plan_for({items({})}, {{items({})}, {items({})}}));
  EXPECT_THAT(outcome_of(plan_for({items({5})}, {{items({5})}, {items({5})}})),
              HasSubstr("nothing says how the ranks share it"));
  const Wish declared{items({5}, Distribution::replicated)};
  EXPECT_OK(plan_for({items({5})}, {declared, declared}));
}

TEST(Planner, WhatOneRankAloneWantsIsNotBroadcast) {
  const Wish declared{items({5}, Distribution::replicated)};
  EXPECT_EQ(plan_for({declared.info}, {declared, declared, {}})->back().common.size(), 1U);
  const auto plans = plan_for({declared.info}, {declared, {}, {}});
  EXPECT_TRUE(plans->back().common.empty());
  EXPECT_EQ(plans->front().grants.at(0).supplies.size(), 1U);
}

TEST(Planner, DeclaringARegionReplicatedDoesNotHideThatItDiffered) {
  const Wish declared{items({5}, Distribution::replicated)};
  EXPECT_THAT(outcome_of(plan_for({items({5}), items({5})}, {declared, declared}, 1)),
              HasSubstr("protected as replicated, but it differed"));
  EXPECT_THAT(outcome_of(plan_for({items({5})}, {declared, list_wish()})),
              HasSubstr("rank 0 protects region \"u\" as replicated, but rank 1 as a list"));
}

TEST(Planner, TenThousandRanksEachHearOnlyOfTheShardsThatTheyTouch) {
  const auto tile = [](std::uint64_t rank, std::uint64_t across) {
    const std::uint64_t side = 9900 / across;
    return std::make_shared<const RegionInfo>(
        RegionInfo{"u",
                   RegionKind::array,
                   ElementType::int32,
                   4,
                   {side, side},
                   {9900, 9900},
                   {rank / across * side, rank % across * side}});
  };
  std::vector<SharedInfo> stored;
  std::vector<Wish> wishes;
  for (std::uint64_t rank = 0; rank < 99 * 99; ++rank) stored.push_back(tile(rank, 99));
  for (std::uint64_t rank = 0; rank < 100 * 100; ++rank) wishes.push_back({tile(rank, 100)});
  const auto plans = plan_for(stored, wishes);
  ASSERT_OK(plans);
  for (const RankPlan& plan : *plans) {
    ASSERT_THAT(plan.grants.at(0).supplies.size(), AllOf(testing::Ge(1U), testing::Le(4U)));
    ASSERT_LT(encode(plan).size(), 64U);
  }
}

}  // namespace
}  // namespace perdure
