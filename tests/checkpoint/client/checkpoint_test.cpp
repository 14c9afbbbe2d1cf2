#include <fstream>
#include <numeric>

#include "checkpoint/client/session_fixture.hpp"
#include "support/same_bytes.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

class Checkpoint : public SessionTest, public ::testing::WithParamInterface<Mode> {
 protected:
  Checkpoint() { settings.mode = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(InEachMode, Checkpoint,
                         ::testing::Values(Mode::sync, Mode::thread, Mode::async));

TEST_P(Checkpoint, BecomesDurableInSilenceAndLeavesNoSharedMemory) {
  size = 9 * mib + 5;
  const auto session = open();
  EXPECT_EQ(*session->wait(), Level::none);
  for (const int version : {1, 2, 3}) ASSERT_OK(save(*session, version));
  EXPECT_EQ(*session->wait(), Level::durable);
  EXPECT_OK(session->close());
  EXPECT_TRUE(fs::is_empty(sandbox.memory()));
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2, 3));
  EXPECT_THAT(files_below(settings.persistent, ".commit"), SizeIs(3));
  EXPECT_THAT(files_below(settings.persistent, ".hold"), IsEmpty());
  EXPECT_EQ(relaunch(), "version 3");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_P(Checkpoint, StreamsThroughStagingThatIsSmaller) {
  size = 7 * mib + 11;
  for (const std::uint64_t staging : {std::uint64_t{0}, 100 * kib, 3 * mib, 10 * mib}) {
    settings.staging_size = staging;
    settings.scratch = staging == 3 * mib ? sandbox.disk() + "/scratch" : "";
    const auto session = open();
    for (const std::uint64_t version : {staging, staging + 1}) ASSERT_OK(save(*session, version));
    std::uint64_t staged = 0;
    for (const std::string& path : files_below(sandbox.memory())) staged += fs::file_size(path);
    EXPECT_LE(staged, staging + staging / 8);
    EXPECT_EQ(restore(*session), fmt::format("version {}", staging + 1));
    EXPECT_OK(session->close());
    fs::remove_all(sandbox.disk() + "/scratch");
    EXPECT_EQ(relaunch(), fmt::format("version {}", staging + 1));
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_P(Checkpoint, InTwoPhasesIsSafeFromWritesAfterTheFence) {
  size = 20 * mib;
  const auto session = open();
  for (const int version : {1, 2, 3}) {
    Bytes bytes = state(*session, version);
    const RegionData region{region_of("u", bytes).info, bytes.data()};
    ASSERT_OK(session->start("s", version, {region}));
    ASSERT_OK(session->fence());
    std::ranges::fill(bytes, std::byte{0});
  }
  ASSERT_OK(session->start("s", 4, {region_of("u", state(*session, 4))}));
  EXPECT_OK(session->close());
  EXPECT_EQ(relaunch(1, {{"s"}, VersionQuery::Pick::exactly, 3}), "version 3");
  EXPECT_EQ(relaunch(), "version 4");
}

TEST_P(Checkpoint, GrowsItsSlotAsRegionsAndFilesAreAdded) {
  const std::string path = sandbox.disk() + "/own file";
  const Bytes contents = seeded_bytes(3 * mib + 1, 9);
  std::ofstream(path) << text_of(contents);
  settings.staging_size = 6 * mib;
  const auto session = open();
  ASSERT_OK(session->begin("s", 1));
  for (const RegionData& region :
       {region_of("a", seeded_bytes(10, 1)), region_of("empty", {}),
        region_of("b", seeded_bytes(4 * mib, 2)), region_of("a", seeded_bytes(77, 3))}) {
    ASSERT_OK(session->add({&region, 1}));
  }
  ASSERT_OK(session->add_file("f", {}, path));
  ASSERT_OK(session->commit());
  EXPECT_OK(session->close());

  const auto later = open();
  const auto reader = later->find({{"s"}});
  ASSERT_OK(reader);
  EXPECT_THAT((*reader)->manifest().regions, SizeIs(4));
  EXPECT_TRUE(same_bytes(read(**reader, "a"), seeded_bytes(77, 3)));
  EXPECT_TRUE(same_bytes(read(**reader, "b"), seeded_bytes(4 * mib, 2)));
  EXPECT_TRUE(same_bytes(read(**reader, "f"), contents));
}

TEST_P(Checkpoint, HoldsTenThousandRegionsWithLongNames) {
  std::vector<RegionData> regions;
  const auto name = [](int index) { return std::string(200, 'n') + std::to_string(index); };
  for (int index = 0; index < 10000; ++index) {
    regions.push_back(region_of(name(index), seeded_bytes(index % 700, index)));
  }
  ASSERT_OK(open()->checkpoint("s", 1, regions));
  const auto session = open();
  const auto reader = session->find({{"s"}});
  ASSERT_OK(reader);
  for (int index = 0; index < 10000; index += 37) {
    ASSERT_TRUE(same_bytes(read(**reader, name(index)), seeded_bytes(index % 700, index)));
  }
}

TEST_P(Checkpoint, SurvivesSharedMemoryBeingEmptied) {
  const auto session = open();
  for (const int version : {1, 2, 3, 4, 5, 6}) {
    ASSERT_OK(save(*session, version));
    std::error_code raced_with_the_engine;
    fs::remove_all(session->store().address().staging, raced_with_the_engine);
  }
  EXPECT_OK(session->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(relaunch(), "version 6");
}

TEST_P(Checkpoint, ThatCannotBeFlushedStaysInStagingForTheNextOpen) {
  const std::string away = sandbox.disk() + "/away";
  const auto session = open();
  ASSERT_OK(save(*session, 1));
  ASSERT_OK(session->wait());
  fs::rename(settings.persistent, away);
  EXPECT_EQ(save(*session, 2).ok(), GetParam() != Mode::sync);
  const auto names_the_cause = AllOf(HasSubstr("persistent tier"), HasSubstr(settings.persistent),
                                     HasSubstr("no such file"), HasSubstr("still in staging"));
  EXPECT_THAT(outcome_of(session->wait()), names_the_cause);
  EXPECT_THAT(outcome_of(session->close()), names_the_cause);
  fs::rename(away, settings.persistent);

  EXPECT_EQ(relaunch(), "version 2");
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2));
  EXPECT_TRUE(fs::is_empty(sandbox.memory()));
}

TEST_P(Checkpoint, ManyInARowKeepToTheirRetention) {
  size = 100;
  settings.max_versions = 3;
  settings.scratch = sandbox.memory() + "/scratch";
  std::vector<std::uint64_t> versions(150);
  std::iota(versions.begin(), versions.end(), 1);
  run_job(versions, 2);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(148, 149, 150));
  EXPECT_THAT(versions_on(Role::staging), ElementsAre(149, 150));
  // A record each, and a pack for each rank unless the daemon has joined them.
  EXPECT_THAT(files_below(settings.persistent + "/s.series"),
              SizeIs(3 * (settings.mode == Mode::async ? 2 : 3)));
  EXPECT_THAT(files_below(settings.scratch), SizeIs(2 * 3));
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

using Background = SessionTest;

TEST_F(Background, FailureIsMadeUpHoweverManySlotsHaveBeenFilledSince) {
  settings.scratch = sandbox.memory() + "/scratch";
  const auto session = open();
  const std::string store = sandbox.disk() + "/store";
  fs::rename(store, store + ".away");
  ASSERT_OK(save(*session, 1));
  EXPECT_FALSE(session->wait().ok());
  fs::rename(store + ".away", store);
  const RegionData region = region_of("u", seeded_bytes(8, 0));
  for (int step = 0; step < 70; ++step) {
    ASSERT_OK(session->checkpoint(fmt::format("step-{}", step), 0, {&region, 1}));
  }
  EXPECT_OK(session->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1));
}

TEST_F(Background, FailureIsReportedByTheNextCheckpointWhichIsStillTaken) {
  const auto session = open();
  fs::rename(settings.persistent, sandbox.disk() + "/away");
  EXPECT_FALSE(save(*session, 1)->earlier_failure);
  while (!session->is_idle()) real_clock().sleep(std::chrono::milliseconds(1));
  fs::rename(sandbox.disk() + "/away", settings.persistent);

  const Result<Taken> second = save(*session, 2);
  ASSERT_OK(second);
  ASSERT_TRUE(second->earlier_failure);
  EXPECT_THAT(second->earlier_failure->message, HasSubstr("cannot flush version 1 of s"));
  EXPECT_FALSE(save(*session, 3)->earlier_failure);
  EXPECT_THAT(outcome_of(session->wait()), HasSubstr("cannot flush version 1 of s"));
  EXPECT_OK(session->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(2, 3));
}

}  // namespace
}  // namespace perdure
