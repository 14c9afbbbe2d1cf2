// The verbs themselves are tested in tests/system.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "storage/interchange/veloc_folder.hpp"
#include "storage/store/copy_plan.hpp"
#include "storage/store/copy_series.hpp"
#include "storage/store/shard_reader.hpp"
#include "support/sandbox.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Outcome = Arrival::Outcome;

TEST(VelocName, IsReadFromTheRightAndOnlyAsVelocSpellsIt) {
  EXPECT_EQ(parse_veloc_name("a-1-2-3-4.dat"), (VelocName{"a-1-2", 3, 4}));
  EXPECT_EQ(parse_veloc_name("x.dat-agg-0.dat"), (VelocName{"x.dat", std::nullopt, 0}));
  for (const char* other : {"t-0.dat", "-0-3.dat", "t-ec-3.dat", "t-00-3.dat", "t-0-+3.dat", ".dat",
                            "t-0-3.dat.chksum", "t-0-2147483648.dat", "t--3.dat"}) {
    EXPECT_EQ(parse_veloc_name(other), std::nullopt) << other;
  }
}

SeriesFacts facts_of(std::initializer_list<std::pair<Attempt, std::uint64_t>> versions) {
  SeriesFacts facts;
  for (const auto& [attempt, version] : versions) {
    facts.entries.push_back({.write = {attempt, version, version, 1},
                             .state = WriteState::complete,
                             .levels = {Level::durable}});
    facts.attempts.insert(attempt);
  }
  return facts;
}

std::vector<std::uint64_t> generations(const CopyPlan& plan) {
  std::vector<std::uint64_t> all;
  for (const CopyStep& step : plan.steps) all.push_back(step.to.attempt.generation);
  return all;
}

TEST(CopyPlan, AddsToAnArchiveOfRunsThatTheSourceHasPruned) {
  const SeriesFacts source = facts_of({{{3, 5}, 30}, {{4, 1}, 40}});
  const CopyPlan plan = plan_copy(source.entries, source, facts_of({{{1, 9}, 10}}));
  EXPECT_THAT(generations(plan), ElementsAre(3, 4));
  EXPECT_THAT(plan.in_the_way, IsEmpty());
}

TEST(CopyPlan, FindsAnotherJobInTheWayByItsGenerationOrItsNumbers) {
  const SeriesFacts source = facts_of({{{2, 5}, 10}, {{3, 1}, 20}});
  const CopyPlan later = plan_copy(source.entries, source, facts_of({{{7, 9}, 99}}));
  EXPECT_THAT(generations(later), ElementsAre(8, 9));
  EXPECT_EQ(later.in_the_way.size(), 1U);
  EXPECT_EQ(plan_copy(source.entries, source, facts_of({{{2, 2}, 99}})).in_the_way.size(), 1U);
  EXPECT_EQ(plan_copy(source.entries, source, facts_of({{{1, 9}, 20}})).in_the_way.size(), 1U);
}

TEST(CopyPlan, KeepsTheOrderAroundARunThatAnEarlierCopyMoved) {
  const SeriesFacts source = facts_of({{{1, 5}, 10}, {{2, 6}, 20}, {{3, 1}, 30}});
  const CopyPlan plan = plan_copy(source.entries, source, facts_of({{{7, 9}, 99}, {{8, 6}, 20}}));
  EXPECT_THAT(generations(plan), ElementsAre(7, 8, 9));
  EXPECT_TRUE(plan.steps[1].is_there);
  EXPECT_THAT(plan.in_the_way, IsEmpty());
}

TEST(CopyPlan, SeesThatTheDestinationHasWrittenANumberAgain) {
  const SeriesFacts source = facts_of({{{1, 5}, 10}, {{1, 5}, 20}});
  const CopyPlan plan = plan_copy(source.entries, source, facts_of({{{1, 5}, 10}, {{2, 1}, 20}}));
  EXPECT_TRUE(plan.steps[1].is_hidden);
}

constexpr std::uint32_t chunk_size = 1024;
constexpr std::size_t chunks = 5;
constexpr std::uint32_t ranks = 2;

/// From one version to the next, the first chunk changes.
Bytes chunk_of(std::uint64_t version, std::uint32_t rank, std::size_t index) {
  return seeded_bytes(chunk_size, (index == 0 ? 1000 * version : 0) + 100 * rank + index);
}

class MadeUpShard final : public ShardSource {
 public:
  MadeUpShard(std::uint64_t version, std::uint32_t rank) : version_(version), rank_(rank) {
    const RegionInfo info{.name = "a", .shape = {chunks * chunk_size}};
    manifest_.regions.push_back({std::make_shared<RegionInfo>(info), chunk_size, 0, chunks});
    for (std::size_t index = 0; index < chunks; ++index) {
      manifest_.chunks.push_back(
          plain_chunk(chunk_size, hash_bytes(chunk_of(version, rank, index))));
    }
  }

  const Manifest& manifest() const override { return manifest_; }
  Result<StoredChunk> read_stored(std::size_t index, Bytes& buffer) override {
    return StoredChunk{manifest_.chunks[index], *read_chunk(index, buffer)};
  }
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer) override {
    return buffer = chunk_of(version_, rank_, index);
  }

 private:
  std::uint64_t version_;
  std::uint32_t rank_;
  Manifest manifest_;
};

/// A store on a disk of its own.
struct Disk {
  Disk() {
    EXPECT_OK(store.tier(Role::persistent).create());
    files.take_calls();
  }

  /// Those that are visible, each of which must restore.
  std::vector<std::uint64_t> versions() const {
    std::vector<std::uint64_t> found;
    for (const CatalogueEntry& entry : read_catalogue(store, {"heat"}).value_or({})) {
      if (entry.state == WriteState::incomplete) continue;
      found.push_back(entry.write.version);
      for (std::uint32_t rank = 0; rank < ranks; ++rank) {
        const auto reader = ShardReader::open(store, {entry.series, entry.write, rank});
        EXPECT_OK(reader.ok() ? (*reader)->check() : reader.error());
        EXPECT_TRUE(reader.ok() && have_same_contents((*reader)->manifest(),
                                                      MadeUpShard(found.back(), rank).manifest()));
      }
    }
    return found;
  }

  SimulatedFileSystem files{{.direct_io = false}};
  Store store{{.persistent = "/store"}, {&files}};
};

class Copying : public testing::Test {
 protected:
  void SetUp() override {
    Intake intake(source.store, Role::persistent, {"heat"}, {});
    for (const std::uint64_t version : {1UL, 2UL}) {
      const auto open = [&](std::uint32_t rank) -> Result<std::unique_ptr<ShardSource>> {
        return std::make_unique<MadeUpShard>(version, rank);
      };
      ASSERT_OK(intake.take({{{1, 7}, version, version, ranks}, false, open}));
    }
  }

  Status copy_to(Disk& destination) {
    written = 0;
    outcomes.clear();
    const auto count = [&](const Arrival& arrival) {
      written += arrival.bytes_written;
      outcomes.push_back(arrival.outcome);
    };
    return copy_series(source.store, &destination.store,
                       {.series = {"heat"}, .options = {.part_bytes = 2 * chunk_size}}, {count});
  }

  Disk source;
  std::uint64_t written = 0;
  std::vector<Outcome> outcomes;
};

TEST_F(Copying, LeavesVersionsWholeOrInvisibleAfterAPowerCutAtAnyCallAndThenGoesOn) {
  Disk undisturbed;
  ASSERT_OK(copy_to(undisturbed));
  const std::uint64_t whole = written;
  const std::vector<FileCall> calls = undisturbed.files.take_calls();
  std::set<std::uint64_t> rests;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    if (!calls[call].changes_anything()) continue;
    SCOPED_TRACE(to_string(calls[call]));
    Disk destination;
    destination.files.inject({.call = call, .halts = true});
    const bool said_done = copy_to(destination).ok();
    destination.files.reboot(Loss::random, call);
    const std::size_t survivors = destination.versions().size();
    EXPECT_TRUE(!said_done || survivors == 2);

    ASSERT_OK(destination.store.tier(Role::persistent).create());
    ASSERT_OK(copy_to(destination));
    EXPECT_THAT(destination.versions(), ElementsAre(1, 2));
    EXPECT_LE(written, whole);
    rests.insert(written);
  }
  // Each of the first version's four parts and two packs, and the second's two packs, or nothing.
  EXPECT_EQ(rests.size(), 9U);
}

TEST_F(Copying, FailsWithoutARecordWhenWhatItWroteCannotBeReadBack) {
  Disk undisturbed;
  ASSERT_OK(copy_to(undisturbed));
  const std::vector<FileCall> calls = undisturbed.files.take_calls();
  std::size_t reads = 0;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    if (calls[call].kind != FileCall::Kind::read || !calls[call].path.ends_with("-v1-n2/1.pack"))
      continue;
    Disk destination;
    destination.files.inject({.call = call});
    EXPECT_FALSE(copy_to(destination).ok());
    EXPECT_THAT(destination.files.tree("/store"), Not(Contains(testing::EndsWith(".commit"))));
    ++reads;
  }
  EXPECT_GE(reads, 4U);  // The header, the trailer, the index and the chunk.
}

}  // namespace
}  // namespace perdure
