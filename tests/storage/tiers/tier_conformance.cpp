#include "tier_conformance.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"

namespace perdure {

void TierConformance::SetUp() {
  if (!subject->missing().empty()) GTEST_SKIP() << subject->missing();
  ASSERT_OK(tier.create());
}

std::string TierConformance::text(const std::string& key) {
  const Result<Bytes> bytes = tier.get(key, mib);
  return bytes.ok() ? std::string(text_of(*bytes)) : bytes.error().message;
}

std::vector<std::string> TierConformance::names(const std::string& folder) {
  const auto entries = tier.list(folder);
  if (!entries.ok()) return {entries.error().message};
  std::vector<std::string> found;
  for (const TierEntry& entry : *entries) {
    if (entry.unfinished_name.empty()) found.push_back(entry.name + (entry.is_folder ? "/" : ""));
  }
  return found;
}

namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

TEST_P(TierConformance, GivesBackObjectsOfAnySize) {
  for (const std::size_t size : {0UL, 1UL, 4095UL, 4096UL, 4097UL, 4 * mib, 5 * mib + 3}) {
    const std::string key = fmt::format("deep/er/with space/{}", size);
    const Bytes bytes = seeded_bytes(size, size);
    ASSERT_OK(tier.put(key, bytes)) << size;
    EXPECT_TRUE(same_bytes(tier.get(key, size).value_or({std::byte{}}), bytes)) << size;
  }
}

TEST_P(TierConformance, TheExpectedSizeIsOnlyAHint) {
  const Bytes bytes = seeded_bytes(4 * mib + 5, 1);
  for (const std::uint64_t hint : {0UL, mib, 6 * mib}) {
    const auto writer = tier.begin_put("a", {.expected_size = hint});
    ASSERT_OK(writer);
    ASSERT_OK((*writer)->append(ByteView(bytes).first(100)));
    ASSERT_OK((*writer)->append_stable(ByteView(bytes).subspan(100)));
    ASSERT_OK((*writer)->commit());
    EXPECT_TRUE(same_bytes(tier.get("a", 8 * mib).value_or({}), bytes)) << hint;
  }
}

TEST_P(TierConformance, AnObjectIsInvisibleUntilItsCommit) {
  const auto writer = tier.begin_put("a/b", {});
  ASSERT_OK(writer);
  ASSERT_OK((*writer)->append(bytes_of("text")));
  EXPECT_FALSE(tier.exists("a/b").value_or(true));
  EXPECT_TRUE(tier.open("a/b").is(ErrorKind::not_found));
  EXPECT_THAT(names("a"), IsEmpty());

  ASSERT_OK((*writer)->commit());
  EXPECT_TRUE(tier.exists("a/b").value_or(false));
  EXPECT_EQ(text("a/b"), "text");
}

TEST_P(TierConformance, AWriterDestroyedBeforeItsCommitChangesNothing) {
  ASSERT_OK(tier.put("a", bytes_of("old")));
  ASSERT_OK((*tier.begin_put("a", {}))->append(Bytes(5 * mib)));
  EXPECT_EQ(text("a"), "old");
  EXPECT_EQ(tier.list("").value_or({}).size(), 1U);
}

TEST_P(TierConformance, APutReplacesAnObjectWhole) {
  ASSERT_OK(tier.put("a", bytes_of("the longer one")));
  ASSERT_OK(tier.put("a", bytes_of("short"), {.synced = false}));
  EXPECT_EQ(text("a"), "short");
}

TEST_P(TierConformance, OfTwoPutsIfAbsentTheFirstToCommitWins) {
  auto slower = tier.begin_put("a", {.only_if_absent = true});
  ASSERT_OK(slower);
  ASSERT_OK(tier.put("a", bytes_of("first"), {.only_if_absent = true}));
  EXPECT_TRUE((*slower)->commit().is(ErrorKind::exists));
  slower->reset();
  EXPECT_EQ(text("a"), "first");
  EXPECT_EQ(tier.list("").value_or({}).size(), 1U);
}

TEST_P(TierConformance, ReadsRangesAndCallsOnePastTheEndDamaged) {
  ASSERT_OK(tier.put("a", bytes_of("0123456789")));
  const auto reader = tier.open("a");
  ASSERT_OK(reader);
  EXPECT_EQ((*reader)->size(), 10U);
  (*reader)->prefetch(0, 100);
  Bytes piece(3);
  ASSERT_OK((*reader)->read(7, piece));
  EXPECT_EQ(text_of(piece), "789");
  EXPECT_OK((*reader)->read(10, {}));
  EXPECT_TRUE((*reader)->read(8, piece).is(ErrorKind::damaged));
  EXPECT_TRUE((*reader)->read(gib, piece).is(ErrorKind::damaged));
}

TEST_P(TierConformance, GetRefusesAnObjectOverItsLimit) {
  ASSERT_OK(tier.put("a", bytes_of("four")));
  EXPECT_TRUE(tier.get("a", 3).is(ErrorKind::damaged));
}

TEST_P(TierConformance, AMissingObjectIsNotFoundAndIsNamed) {
  EXPECT_TRUE(tier.open("no/such").is(ErrorKind::not_found));
  EXPECT_THAT(text("no/such"), HasSubstr(tier.locate("no/such")));
}

TEST_P(TierConformance, ListsOneLevel) {
  for (const char* key : {"a", "b/c", "b/d/e", "bb/f"}) ASSERT_OK(tier.put(key, {}));
  EXPECT_THAT(names(""), UnorderedElementsAre("a", "b/", "bb/"));
  EXPECT_THAT(names("b"), UnorderedElementsAre("c", "d/"));
  EXPECT_THAT(names("missing"), IsEmpty());
}

TEST_P(TierConformance, RemovingAndSettlingWhatIsGoneSucceeds) {
  ASSERT_OK(tier.put("a/b", {}));
  for (int round = 0; round < 2; ++round) {
    EXPECT_OK(tier.remove("a/b"));
    EXPECT_OK(tier.remove_folder("a"));
    EXPECT_OK(tier.settle("a"));
    EXPECT_THAT(names(""), IsEmpty());
  }
}

TEST_P(TierConformance, NeitherRemovingAFolderNorCreatingAgainTouchesObjects) {
  ASSERT_OK(tier.put("a/b", bytes_of("text")));
  EXPECT_OK(tier.remove_folder("a"));
  EXPECT_OK(tier.create());
  EXPECT_EQ(text("a/b"), "text");
}

TEST_P(TierConformance, ATierThatIsNotThereIsAnErrorAndAPutDoesNotMakeIt) {
  const auto absent = GetParam().make_absent();
  EXPECT_FALSE(absent->tier().put("a/b", {}).ok());
  EXPECT_FALSE(absent->tier().facts().ok());
  EXPECT_OK(tier.facts());
}

TEST_P(TierConformance, ReadersNeverSeeAMixOfConcurrentPuts) {
  std::atomic<int> wrong = 0;
  const auto put_and_get = [&](char letter) {
    for (int round = 0; round < 25; ++round) {
      const std::string mine(10'000, letter);
      if (!tier.put("new/folder/a", bytes_of(mine), {.synced = false}).ok()) ++wrong;
      const std::string seen = text("new/folder/a");
      if (seen != std::string(mine.size(), seen.at(0))) ++wrong;
    }
  };
  {
    const std::jthread one(put_and_get, 'x');
    const std::jthread other(put_and_get, 'y');
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace perdure
