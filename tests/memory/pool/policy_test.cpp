#include "memory/pool/free_list.hpp"
#include "memory/pool/shaper.hpp"
#include "memory/pool/shelf.hpp"
#include "pool_fixture.hpp"
#include "storage/remote/verdict.hpp"

namespace perdure::pool {
namespace {

using remote::Url;
using Kind = remote::Verdict::Kind;
using namespace std::chrono_literals;

TEST(PoolUrl, TakesWhatPeopleAndPathLibrariesWriteAndGivesItBackPlainly) {
  for (const auto& [given, plain] : std::vector<std::pair<std::string, std::string>>{
           {" POOL://Node7:7500/run/ ", "pool://node7:7500/run"},
           {"pool:/a:1, b:2//x/y?parity=1&", "pool://a:1,b:2/x/y"},
           {"pool://[::1]:9,b:2/n?Direct=no&lease=1min&timeout=250ms&parity=0&transport=TCP",
            "pool://[::1]:9,b:2/n?parity=0&timeout=250ms&lease=60s&direct=false&transport=tcp"}}) {
    EXPECT_EQ(must(Url::parse(given)).text(), plain);
    EXPECT_EQ(must(Url::parse(plain)).text(), plain);
  }
}

TEST(PoolUrl, SaysWhatIsWrongWithoutQuotingASecret) {
  for (const auto& [given, says] : std::vector<std::pair<std::string, std::string>>{
           {"s3://a:1/n", "write pool://"},
           {"pool://a:1", "write pool://"},
           {"pool://a/n", "not a host and a port"},
           {"pool://a:70000/n", "not a host and a port"},
           {"pool://a:1,a:1/n", "twice"},
           {"pool://a:1/../n", "not a name"},
           {"pool://a:1,b:1/n?parity=2", "below that of the pools"},
           {"pool://a:1/n?lease=1ms", "between"},
           {"pool://a:1/n?token=hunter2", "no option"},
           {"pool://hunter2@a:1/n", "PERDURE_POOL_TOKEN"}}) {
    EXPECT_THAT(outcome_of(Url::parse(given)), HasSubstr(says)) << given;
    EXPECT_THAT(outcome_of(Url::parse(given)), ::testing::Not(HasSubstr("hunter2")));
  }
}

TEST(FreeList, JoinsNeighboursAndGathersWhenNoExtentIsLargeEnough) {
  FreeList free;
  for (const Extent extent : {Extent{20, 5}, {0, 3}, {10, 5}, {15, 5}}) free.add(extent);
  EXPECT_THAT(free.take(10), ::testing::ElementsAre(Extent{10, 10}));
  EXPECT_EQ(free.take_highest(1), (Extent{24, 1}));
  EXPECT_THAT(free.take(6), ::testing::ElementsAre(Extent{0, 3}, Extent{20, 3}));
  EXPECT_EQ(free.size(), 1U);
}

TEST(Shaper, TransfersQueueForTheBandwidthButNotForTheLatency) {
  Shaper shaper({5ms, 1000});
  const Instant now(1h);
  EXPECT_EQ(shaper.book(1000, now), now + 1s + 5ms);
  EXPECT_EQ(shaper.book(1000, now), now + 2s + 5ms);
  EXPECT_EQ(shaper.book(1000, now + 1min), now + 1min + 1s + 5ms);
}

remote::Sighting piece_of(std::uint64_t write, std::uint32_t index, bool is_settled) {
  return {{.stamp = {write, 1}, .index = index, .data = 3, .total = 4}, is_settled};
}

TEST(Verdict, WhereverAWriterDiesTheOldOrTheNewWriteCounts) {
  for (std::uint32_t steps = 0; steps <= 8; ++steps) {
    std::vector<remote::View> views;
    for (std::uint32_t pool = 0; pool < 4; ++pool) {
      const bool is_settled = steps > 4 + pool;
      views.push_back({true, true});
      if (!is_settled) views.back().sightings.push_back(piece_of(1, pool, true));
      if (steps > pool) views.back().sightings.push_back(piece_of(2, pool, is_settled));
    }
    const remote::Verdict verdict = remote::judge(views, 3);
    EXPECT_EQ(verdict.kind, Kind::present);
    EXPECT_EQ(verdict.piece->stamp.counter, steps < 3 ? 1U : 2U);
  }
}

TEST(Verdict, ALostWriteIsNeverPassedOverForAnOlderOne) {
  const remote::Sighting old{{.stamp = {1, 1}}, true};
  EXPECT_EQ(remote::judge({{true, true, {old}}, {true, true, {piece_of(2, 1, true)}}}, 1).kind,
            Kind::lost);
}

TEST(Verdict, AnEmptyPoolDoesNotVouchForASilentOne) {
  EXPECT_EQ(remote::judge({{true, false}, {}}, 1).kind, Kind::unknown);
  EXPECT_EQ(remote::judge({{true, true}, {}}, 1).kind, Kind::absent);
  EXPECT_EQ(remote::judge({{true, false}, {true, false}}, 1).kind, Kind::absent);
}

TEST(Shelf, AWriterThatHasDiedHalfwayDoesNotBlockTheNext) {
  Shelf shelf;
  const auto commit = [&](std::uint64_t write, std::uint64_t newest, bool others_live) {
    return shelf.commit({"key",
                         piece_of(write, 0, false).piece,
                         remote::Commit::Kind::if_unchanged,
                         {newest, newest == 0 ? 0U : 1U}},
                        nullptr, write, [&](std::uint64_t) { return others_live; });
  };
  ASSERT_OK(commit(1, 0, true));
  EXPECT_TRUE(commit(2, 1, true).is(ErrorKind::busy));
  EXPECT_TRUE(commit(2, 0, false).is(ErrorKind::busy));
  EXPECT_OK(commit(2, 1, false));
}

TEST(Shelf, ALongListingComesInPagesThatMissNothing) {
  Shelf shelf;
  const std::string padding(900, 'x');
  for (int number = 0; number < 1500; ++number) {
    const std::string key = fmt::format("top/{}{}{}", number, padding, number % 2 ? "/in" : "");
    shelf.add(key, {piece_of(1, 0, true)});
  }
  std::set<std::string> seen;
  int pages = 0;
  for (remote::Listing page{.has_more = true}; page.has_more; ++pages) {
    page = shelf.list("top/", page.items.empty() ? "" : page.items.back().key, false);
    for (const auto& item : page.items) EXPECT_TRUE(seen.insert(item.key).second);
  }
  EXPECT_EQ(seen.size(), 1500U);
  EXPECT_GT(pages, 1);
}

}  // namespace
}  // namespace perdure::pool
