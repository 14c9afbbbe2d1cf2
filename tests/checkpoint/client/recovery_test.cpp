#include <unistd.h>

#include <fstream>

#include "checkpoint/client/session_fixture.hpp"
#include "storage/format/envelope.hpp"
#include "storage/store/prune.hpp"
#include "support/fake_clock.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;
using Pick = VersionQuery::Pick;
using Recovery = SessionTest;

TEST_F(Recovery, FindsNothingInANewStore) { EXPECT_EQ(relaunch(3), "none"); }

TEST_F(Recovery, TakesTheLastWrittenAfterARollback) {
  run_job({40, 100}, 2);
  run_job({41}, 2);
  EXPECT_EQ(relaunch(2), "version 41");
  EXPECT_EQ(relaunch(2, {{"s"}, Pick::highest}), "version 100");
  EXPECT_EQ(relaunch(2, {{"s"}, Pick::highest, 99}), "version 41");
  EXPECT_EQ(relaunch(2, {{"s"}, Pick::exactly, 40}), "version 40");
  EXPECT_EQ(relaunch(2, {{"s"}, Pick::exactly, 42}), "none");
}

TEST_F(Recovery, TakesTheLastWrittenOfLaunchesThatWereHiddenFromEachOther) {
  FakeClock clock;
  environment.clock = &clock;
  const std::string series = settings.persistent + "/s.series";
  const std::string hidden = sandbox.disk() + "/hidden";
  fs::create_directory(hidden);
  // Enough of them that an order by chance would show.
  for (std::uint64_t version = 1; version <= 8; ++version) {
    run_job({version});
    fs::copy(series, hidden, fs::copy_options::recursive);
    fs::remove_all(series);
    clock.advance(std::chrono::seconds(1));
  }
  fs::rename(hidden, series);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(relaunch(), "version 8");
}

TEST_F(Recovery, GivesWayToAnOlderVersionWithOneWarning) {
  run_job({1, 2}, 3);
  flip_bit(file_of(settings.persistent, 2, "/2.pack"), size / 2);
  EXPECT_EQ(relaunch(3), "version 1");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(AllOf(HasSubstr("rank 2"), HasSubstr("region \"u\""),
                                                    HasSubstr("falling back to version 1"))));
  EXPECT_THAT(relaunch(3, {{"s"}, Pick::exactly, 2}), HasSubstr("fails its checksum"));
}

TEST_F(Recovery, TakesEachChunkFromACopyThatIsSound) {
  size = 3 * mib;
  for (const std::string& parent : {sandbox.memory(), sandbox.disk()}) {
    settings.scratch = parent + "/scratch";
    const std::uint64_t version = parent == sandbox.memory() ? 1 : 2;
    run_job({version});
    flip_bit(file_of(settings.scratch, version, version == 1 ? ".slot" : ".pack"), mib / 2);
    flip_bit(file_of(settings.persistent, version), 2 * mib + mib / 2);
    EXPECT_EQ(relaunch(), fmt::format("version {}", version));
    EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("instead")));
  }
}

TEST_F(Recovery, IsAnErrorWhenNoVersionCanBeRead) {
  run_job({1, 2}, 2);
  fs::resize_file(file_of(settings.persistent, 1), size / 2);
  fs::remove(file_of(settings.persistent, 2, "/1.pack"));
  EXPECT_THAT(relaunch(2),
              AllOf(HasSubstr("no version of s can be restored"), HasSubstr("missing")));
}

TEST_F(Recovery, IsAnErrorWhenTheStoreHasGoneSinceTheOpen) {
  run_job({1});
  const auto session = open();
  fs::rename(settings.persistent, sandbox.disk() + "/away");
  EXPECT_THAT(restore(*session), HasSubstr("persistent tier: cannot examine"));
}

TEST_F(Recovery, AcceptsAFullSetWithNoRecordAndPassesOverAPartialOneInSilence) {
  run_job({1, 2, 3}, 2);
  for (const std::string& record : files_below(settings.persistent, ".commit")) fs::remove(record);
  fs::remove(file_of(settings.persistent, 3));
  EXPECT_EQ(relaunch(2), "version 2");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(Recovery, NeverTakesAShardOfAnotherWriteOrRank) {
  run_job({1, 2, 3}, 2);
  const auto overwrite = fs::copy_options::overwrite_existing;
  fs::copy_file(file_of(settings.persistent, 1), file_of(settings.persistent, 3), overwrite);
  fs::copy_file(file_of(settings.persistent, 2), file_of(settings.persistent, 2, "/1.pack"),
                overwrite);
  EXPECT_EQ(relaunch(2), "version 1");
}

TEST_F(Recovery, OnAnotherRankCountNamesBoth) {
  run_job({1}, 3);
  EXPECT_THAT(relaunch(2), HasSubstr("written by 3 ranks, and this job has 2"));
  EXPECT_THAT(relaunch(4), HasSubstr("written by 3 ranks, and this job has 4"));
}

TEST_F(Recovery, RefusesANewerFormatRatherThanFallBack) {
  run_job({1, 2});
  Encoder version;
  version.fixed32(format_version + 1);
  version.fixed32(~(format_version + 1));
  std::fstream(file_of(settings.persistent, 2)).seekp(8) << text_of(version.bytes());
  EXPECT_THAT(relaunch(), HasSubstr("upgrade Perdure"));

  std::ofstream(settings.persistent + "/perdure.store")
      << text_of(seal_envelope(magic::store, {}, format_version + 1));
  EXPECT_TRUE(Session::open({LoadedSettings{settings}}).is(ErrorKind::unsupported));
}

TEST_F(Recovery, LeavesASeriesAloneThatNeedsAnUnknownFeature) {
  run_job({1, 2});
  const Store found = store();
  const WriteId newest = read_catalogue(found, {"s"})->back().write;
  std::ofstream(settings.persistent + "/s.series/teleport.needs").put('\n');
  EXPECT_THAT(outcome_of(Session::open({LoadedSettings{settings}})),
              AllOf(HasSubstr("the feature \"teleport\""), HasSubstr("upgrade Perdure")));
  EXPECT_TRUE(
      commit_and_prune(found, {Role::persistent, {"s"}, newest, 1}).is(ErrorKind::unsupported));
  EXPECT_THAT(files_below(settings.persistent, ".pack"), SizeIs(2));
}

TEST_F(Recovery, InACopyOfAStoreDoesNotSeeTheOriginalsStaging) {
  run_job({1});
  fs::copy(settings.persistent, sandbox.disk() + "/copy", fs::copy_options::recursive);
  const auto original = open();
  ASSERT_OK(save(*original, 2));
  settings.persistent = sandbox.disk() + "/copy";
  EXPECT_EQ(relaunch(), "version 1");
  EXPECT_EQ(restore(*original), "version 2");
}

TEST_F(Recovery, InAStoreThatWasMovedFindsItsStaging) {
  const auto session = open();
  fs::rename(settings.persistent, sandbox.disk() + "/moved");
  ASSERT_OK(save(*session, 1));
  EXPECT_FALSE(session->close().ok());
  settings.persistent = sandbox.disk() + "/moved";
  EXPECT_EQ(relaunch(), "version 1");
  EXPECT_TRUE(fs::is_empty(sandbox.memory()));
}

TEST_F(Recovery, InACopyOfAStoreThatWasMovedDoesNotSeeItsStaging) {
  const auto before = open();
  fs::rename(settings.persistent, sandbox.disk() + "/moved");
  ASSERT_OK(save(*before, 1));
  EXPECT_FALSE(before->close().ok());
  settings.persistent = sandbox.disk() + "/moved";
  const auto moved = open();
  const std::string staging = moved->store().address().staging;
  ASSERT_OK(save(*moved, 2));
  ASSERT_OK(moved->wait());
  EXPECT_EQ(store().address().staging, staging);

  fs::copy(settings.persistent, sandbox.disk() + "/copy", fs::copy_options::recursive);
  ASSERT_OK(save(*moved, 3));
  settings.persistent = sandbox.disk() + "/copy";
  EXPECT_NE(store().address().staging, staging);
  EXPECT_EQ(relaunch(), "version 2");
}

TEST_F(Recovery, DoesNotTrustAnotherUsersFileInPrivateStaging) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give a file away";
  const auto session = open();
  ASSERT_OK(save(*session, 1));
  ASSERT_OK(session->wait());
  ASSERT_EQ(::chown(file_of(sandbox.memory(), 1, ".slot").c_str(), 65534, 65534), 0);
  EXPECT_EQ(restore(*session), "version 1");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("belongs to another user")));
}

TEST_F(Recovery, GoesOnWithoutASoundIdentityFile) {
  run_job({1});
  flip_bit(settings.persistent + "/perdure.store", 14);
  EXPECT_EQ(relaunch(), "version 1");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("verify --repair")));
}

TEST_F(Recovery, WithoutASoundIdentityFileFindsItsStagingOnceThatIsRenamed) {
  settings.persistent_interval = -std::chrono::seconds(1);
  run_job({1});
  const std::string folder = store().address().staging;
  flip_bit(settings.persistent + "/perdure.store", 14);
  EXPECT_EQ(relaunch(), "none");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("only in staging")));

  const std::string key = folder.substr(folder.rfind('-'));
  fs::rename(folder, folder.substr(0, folder.size() - 2 * key.size()) + key + key);
  EXPECT_EQ(relaunch(), "version 1");
  ASSERT_OK(check_identity(store().tier(Role::persistent), /*repair=*/true));
  EXPECT_EQ(relaunch(), "version 1");
}

TEST_F(Recovery, HoldsItsVersionAgainstAPrune) {
  run_job({1});
  const auto session = open();
  const auto reader = session->find({{"s"}});
  ASSERT_OK(reader);
  settings.max_versions = 1;
  run_job({2});
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2));
  const WriteId held = (*reader)->manifest().shard.write;
  EXPECT_THAT(delete_writes(store(), Role::persistent, {"s"}, {held})->writes, IsEmpty());
  session->done_reading();
  EXPECT_THAT(delete_writes(store(), Role::persistent, {"s"}, {held})->writes, ElementsAre(held));
}

TEST_F(Recovery, FindsAVersionThatOnlyTheNodesOwnScratchesHave) {
  const auto on_nodes = [&](const std::function<void(Session&)>& body) {
    run_ranks(2, [&](std::unique_ptr<Group> group) {
      Settings mine = settings;
      mine.persistent.clear();
      mine.scratch = fmt::format("{}/node{}", sandbox.disk(), group->rank());
      const auto session = open_with(mine, std::move(group));
      body(*session);
      EXPECT_OK(session->close());
    });
  };
  on_nodes([&](Session& session) {
    for (const int version : {1, 2, 3}) EXPECT_OK(save(session, version));
    EXPECT_EQ(*session.wait(), Level::local);
  });
  on_nodes([&](Session& session) { EXPECT_EQ(restore(session), "version 3"); });
  fs::remove_all(sandbox.disk() + "/node0");
  on_nodes(
      [&](Session& session) { EXPECT_THAT(restore(session), HasSubstr("rank 0 is missing")); });
}

}  // namespace
}  // namespace perdure
