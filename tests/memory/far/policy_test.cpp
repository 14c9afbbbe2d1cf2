#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "memory/far/cache.hpp"

namespace perdure::far {
namespace {

Geometry planned(std::uint64_t size, const Wishes& wishes = {}) {
  return *plan_geometry(size, wishes, 4 * kib);
}

TEST(FarGeometry, TheCacheIsAShareOrASizeAndHasSixteenPagesAtLeast) {
  EXPECT_EQ(planned(gib).cache_pages, 65536U);
  EXPECT_EQ(planned(gib, {.local_bytes = mib, .page_size = 8 * kib}).cache_pages, 128U);
  EXPECT_EQ(planned(gib, {.local_share = 0}).cache_pages, 16U);
  EXPECT_EQ(planned(gib + 1, {.page_size = 512}).pages, 262145U);
}

TEST(FarGeometry, WhatFitsItsCacheIsPlain) {
  EXPECT_TRUE(planned(gib + 1, {.local_share = 1}).is_plain());
  EXPECT_TRUE(planned(gib + 1, {.local_bytes = gib + 1}).is_plain());
  EXPECT_TRUE(planned(64 * kib).is_plain());
  EXPECT_TRUE(planned(0).is_plain());
  EXPECT_FALSE(planned(gib, {.local_share = 0.999}).is_plain());
}

TEST(FarGeometry, UnsoundWishesAreRefused) {
  for (const Wishes& wishes : {Wishes{.local_share = 1.5}, Wishes{.local_share = -0.1},
                               Wishes{.local_share = std::nan("")}, Wishes{.page_size = 12 * kib},
                               Wishes{.page_size = 32 * mib}}) {
    EXPECT_TRUE(plan_geometry(gib, wishes, 4 * kib).is(ErrorKind::invalid_argument));
  }
  EXPECT_TRUE(plan_geometry(~std::uint64_t{0}, {}, 4 * kib).is(ErrorKind::invalid_argument));
}

TEST(FarShares, ARegionsOwnShareGoesBeforeThatOfAll) {
  EXPECT_EQ(*share_for("grid", "0.5"), 0.5);
  EXPECT_EQ(*share_for("grid", "grid=0.25, index = 1, *=0.5"), 0.25);
  EXPECT_EQ(*share_for("index", "*=0.5,index = 1"), 1);
  EXPECT_EQ(*share_for("other", "grid=0.25,*=0.5"), 0.5);
  EXPECT_EQ(*share_for("other", "grid=0.25"), std::nullopt);
  EXPECT_EQ(*share_for("other", ""), std::nullopt);
}

TEST(FarShares, AMistakeInAnyEntryIsRefused) {
  for (const char* shares : {"2", "25%", "a=1,b=", "a=1,", "=1", "a=1;b=1", "a=nan", "b=-1"}) {
    EXPECT_TRUE(share_for("a", shares).is(ErrorKind::invalid_argument)) << shares;
  }
}

TEST(FarCache, AClaimIsCutToWhatFitsBesideThePinnedPages) {
  const Geometry geometry = planned(16 * mib);
  Cache cache(geometry, *Mapping::ordinary(geometry.pages * sizeof(Page)));
  std::vector<PageNumber> claim = cache.claim_absent({1004, 1036});
  cache.trim_claim(claim);
  EXPECT_EQ(claim.size(), 32U);
  ASSERT_TRUE(cache.pin({0, 1008}, false).ok());
  cache.trim_claim(claim);
  EXPECT_EQ(claim.back(), 1015U);
  EXPECT_EQ(cache.page(1016).place, Place::away);
}

TEST(FarGhosts, ADistanceIsCloseToTheNumberThatLeftLaterAndAreStillAway) {
  constexpr std::uint32_t step = 16;
  Ghosts ghosts(step);
  std::vector<std::uint32_t> tickets;
  std::mt19937 random(1);
  for (int turn = 0; turn < 20000; ++turn) {
    tickets.push_back(ghosts.add());
    if (tickets.size() < 2000) continue;
    const std::size_t index = random() % tickets.size();
    const auto exact = static_cast<double>(tickets.size() - 1 - index);
    ASSERT_NEAR(ghosts.remove(tickets[index]), exact, step + exact / 8);
    tickets.erase(tickets.begin() + static_cast<std::ptrdiff_t>(index));
  }
}

TEST(FarGrace, OneThreadKeepsFourPagesHoweverManyOthersFault) {
  Grace grace;
  constexpr std::uint32_t threads = 200;
  for (PageNumber round = 0; round < 4; ++round) {
    for (std::uint32_t thread = 1; thread <= threads; ++thread) {
      grace.note_fault(thread, 10 * thread + round, threads);
    }
  }
  for (PageNumber page = 10; page < 14; ++page) EXPECT_TRUE(grace.covers(page));
  // It has gone on, and faults no more.
  for (PageNumber page = 100; page < 200; ++page) grace.note_fault(2, page, 0);
  EXPECT_FALSE(grace.covers(13));
}

TEST(FarReadAhead, InterleavedScansEachAskForEveryPageOnceAndAhead) {
  const Geometry geometry = planned(256 * mib);
  ReadAhead policy(geometry);
  const PageNumber half = geometry.pages / 2;
  std::array<PageNumber, 2> next{0, half};
  std::array<PageNumber, 2> asked = next;
  int faults = 0;
  for (; next[1] < geometry.pages; ++faults) {
    const auto scan = static_cast<std::size_t>(faults % 2);
    const Reading reading = policy.on_fault(next[scan], Pattern::normal);
    ASSERT_EQ(reading.now.first, next[scan]);
    next[scan] = reading.now.end;
    asked[scan] = std::max(asked[scan], reading.now.end);
    if (!reading.later.empty()) {
      ASSERT_EQ(reading.later.first, asked[scan]);
      asked[scan] = reading.later.end;
    }
    ASSERT_LE(asked[scan], std::min(next[scan] + geometry.ahead_pages, geometry.pages));
  }
  EXPECT_LT(faults, geometry.pages / geometry.crate_pages + 16);
  EXPECT_EQ(asked[0], half + geometry.ahead_pages);
}

TEST(FarReadAhead, NothingIsReadAheadOfRecordsOfTwoPages) {
  ReadAhead policy(planned(gib));
  for (PageNumber record = 1; record < 100; ++record) {
    const PageNumber first = record * 7919 % 100000;
    for (const PageNumber page : {first, first + 1}) {
      const Reading reading = policy.on_fault(page, Pattern::normal);
      EXPECT_EQ(reading.now, (Range{page, page + 1}));
      EXPECT_TRUE(reading.later.empty());
    }
  }
}

TEST(FarReadAhead, ItKeepsToTheRoomThatPinsLeave) {
  const Geometry geometry = planned(gib);
  const Reading reading =
      ReadAhead(geometry).on_fault(0, Pattern::sequential, geometry.cache_pages - 64);
  EXPECT_EQ(reading.now, (Range{0, 8}));
  EXPECT_TRUE(reading.later.empty());
}

TEST(FarReadAhead, AdviceAndTheOptionOverrideWhatIsNoticed) {
  ReadAhead policy(planned(gib));
  ReadAhead switched_off(planned(gib, {.prefetch_bytes = 0}));
  for (PageNumber page = 0; page < 10; ++page) {
    for (const Reading& reading : {policy.on_fault(page, Pattern::random),
                                   switched_off.on_fault(page, Pattern::sequential)}) {
      EXPECT_EQ(reading.now, (Range{page, page + 1}));
      EXPECT_TRUE(reading.later.empty());
    }
  }
  EXPECT_EQ(policy.on_fault(5120, Pattern::sequential).later, (Range{5376, 6400}));
}

}  // namespace
}  // namespace perdure::far
