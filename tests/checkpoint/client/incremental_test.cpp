// What a flush leaves out, and how a node's shards share a pack.

#include <latch>

#include "checkpoint/client/session_fixture.hpp"
#include "support/fake_clock.hpp"
#include "support/same_bytes.hpp"
#include "support/watched_file_system.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

/// Eight chunks, of which version N has changed the first N.
class Incremental : public SessionTest {
 protected:
  static Bytes state_at(std::uint64_t version, std::uint32_t rank) {
    Bytes bytes = seeded_bytes(8 * default_chunk_size, rank);
    for (std::uint64_t chunk = 0; chunk < version; ++chunk)
      bytes[chunk * default_chunk_size] ^= std::byte{1};
    return bytes;
  }

  static void take(Session& session, std::uint64_t version) {
    const RegionData region = region_of("u", state_at(version, session.group().rank()));
    EXPECT_OK(session.checkpoint("s", version, {&region, 1}));
  }

  void run(const std::vector<std::uint64_t>& versions, std::uint32_t ranks = 1) {
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      for (const std::uint64_t version : versions) {
        EXPECT_OK(session->group().agree({}));
        take(*session, version);
      }
      EXPECT_OK(session->close());
    });
  }

  void expect_restores(std::uint64_t version, std::uint32_t ranks = 1) {
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      const auto reader = session->find({{"s"}, VersionQuery::Pick::exactly, version});
      ASSERT_OK(reader);
      ASSERT_TRUE(*reader);
      EXPECT_TRUE(same_bytes(read(**reader, "u"), state_at(version, session->group().rank())));
    });
  }

  /// The whole chunks in a version's pack.
  std::uint64_t written(std::uint64_t version, const std::string& tier = "") const {
    return std::filesystem::file_size(
               file_of(tier.empty() ? settings.persistent : tier, version, ".pack")) /
           default_chunk_size;
  }

  std::vector<std::string> pack_names() const {
    std::vector<std::string> names;
    for (const std::filesystem::path path : files_below(settings.persistent, ".pack")) {
      names.push_back(path.filename());
    }
    return names;
  }
};

TEST_F(Incremental, WritesOnlyWhatChangedInEachModeAndAfterARestart) {
  settings.scratch = sandbox.disk() + "/scratch";
  settings.scratch_versions = 0;
  run({0});
  std::uint64_t version = 0;
  for (const Mode mode : {Mode::sync, Mode::thread, Mode::async}) {
    settings.mode = mode;
    run({version + 1, version + 2});
    for (int count = 0; count < 2; ++count) {
      EXPECT_EQ(written(++version), 1U);
      EXPECT_EQ(written(version, settings.scratch), 1U);
    }
  }
  expect_restores(6);
  settings.scratch.clear();
  for (version = 0; version <= 6; ++version) expect_restores(version);
}

TEST_F(Incremental, ATierThatMissedAVersionRestoresTheNextAlone) {
  WatchedFileSystem files;
  files.watch([&](FileCall::Kind kind, const std::string& path) {
    const bool is_hit =
        path.starts_with(settings.persistent) && path.find("-v5-") != std::string::npos;
    return kind == FileCall::Kind::write && is_hit ? EIO : 0;
  });
  environment.files = &files;
  const std::string scratch = sandbox.disk() + "/scratch";
  // Version 2 is skipped, and version 5 fails.
  for (const std::uint64_t first : {1, 4}) {
    settings.scratch = scratch;
    settings.persistent_interval = first == 1 ? 1h : 0h;
    const auto session = open();
    for (const std::uint64_t version : {first, first + 1, first + 2}) take(*session, version);
    EXPECT_EQ(session->close().ok(), first == 1);
    std::filesystem::remove_all(std::exchange(settings.scratch, ""));
    expect_restores(first + 2);
    EXPECT_EQ(written(first + 2), 2U);
  }
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 3, 4, 6));
}

TEST_F(Incremental, StoresNoZerosUnlessItIsOff) {
  for (const bool incremental : {true, false}) {
    settings.incremental = incremental;
    settings.compression = Compression::off;
    Bytes bytes(4 * default_chunk_size + 9);
    bytes[2 * default_chunk_size - 1] = std::byte{1};
    const RegionData region = region_of("u", bytes);
    const auto session = open();
    EXPECT_OK(session->checkpoint("s", incremental ? 1 : 2, {&region, 1}));
    EXPECT_OK(session->close());
    EXPECT_EQ(written(incremental ? 1 : 2), incremental ? 1U : 4U);
    const auto again = open();
    EXPECT_TRUE(same_bytes(read(**again->find({{"s"}}), "u"), bytes));
  }
}

TEST_F(Incremental, WritesAChunkAgainOnceItIsOld) {
  FakeClock clock;
  environment.clock = &clock;
  run({0});
  clock.advance(6 * 24h);
  run({1});
  clock.advance(24h);
  run({2});
  EXPECT_EQ(written(1), 1U);
  EXPECT_EQ(written(2), 7U);
  std::filesystem::remove_all(parent_of(file_of(settings.persistent, 0)));
  expect_restores(2);
}

TEST_F(Incremental, DoesNotBuildOnAPackThatIsGoneOrCutShort) {
  run({0, 1, 2});
  std::filesystem::remove(file_of(settings.persistent, 1));
  run({3});
  EXPECT_EQ(written(3), 2U);
  std::filesystem::resize_file(file_of(settings.persistent, 0), 6 * default_chunk_size);
  run({4});
  EXPECT_EQ(written(4), 5U);
  expect_restores(4);
}

TEST_F(Incremental, DoesNotBuildOnDamageThatARestoreHasMet) {
  run({0, 1});
  flip_bit(file_of(settings.persistent, 0), 7 * default_chunk_size);
  EXPECT_THAT(relaunch(), HasSubstr("fails its checksum"));
  run({2});
  expect_restores(2);
}

TEST_F(Incremental, BuildsOnTheVersionThatWasRestored) {
  run({0, 7});
  const auto session = open();
  EXPECT_OK(session->find({{"s"}, VersionQuery::Pick::exactly, 0}));
  take(*session, 1);
  EXPECT_OK(session->close());
  EXPECT_EQ(written(1), 1U);
}

TEST_F(Incremental, KeepsWhatALaterVersionNeedsOfOneThatARankAborted) {
  std::latch both_taken(1);
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    if (session->group().rank() == 0) {
      take(*session, 1);
      take(*session, 2);
      both_taken.count_down();
    } else {
      both_taken.wait();
      EXPECT_OK(session->begin("s", 1));
      EXPECT_OK(session->abort());
      take(*session, 2);
    }
    EXPECT_OK(session->close());
  });
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(2));
  expect_restores(2, 2);
}

TEST_F(Incremental, ADaemonGivesItsRanksOnePackForEachVersion) {
  settings.mode = Mode::async;
  run({0, 1}, 3);
  EXPECT_THAT(pack_names(), ElementsAre("0-2.pack", "0-2.pack"));
  EXPECT_EQ(written(1), 3U);
  expect_restores(1, 3);

  // Another layout finds its shards in them, and builds on them.
  settings.aggregated = false;
  expect_restores(1, 3);
  run({2}, 3);
  EXPECT_THAT(pack_names(), ElementsAre("0-2.pack", "0-2.pack", "0.pack", "1.pack", "2.pack"));
  EXPECT_EQ(written(2), 1U);
  expect_restores(2, 3);
}

TEST_F(Incremental, EachNodeGetsAPackOfItsOwn) {
  settings.mode = Mode::async;
  run_ranks(4, [&](std::unique_ptr<Group> group) {
    Settings own = settings;
    own.failure_domain = std::to_string(group->rank() % 2);
    const auto session = open_with(own, std::move(group));
    take(*session, 1);
    EXPECT_OK(session->close());
  });
  EXPECT_THAT(pack_names(), ElementsAre("0_2.pack", "1_3.pack"));
  expect_restores(1, 4);
}

TEST_F(Incremental, AFlushDoesNotWaitForGoodForARankThatIsLate) {
  settings.mode = Mode::async;
  std::latch first_is_flushed(1);
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    const auto session = open(std::move(group));
    const bool is_first = session->group().rank() == 0;
    if (!is_first) first_is_flushed.wait();
    take(*session, 1);
    EXPECT_OK(session->wait_here());
    if (is_first) first_is_flushed.count_down();
    EXPECT_OK(session->close());
  });
  EXPECT_THAT(pack_names(), ElementsAre("0.pack", "1.pack"));
  expect_restores(1, 2);
}

}  // namespace
}  // namespace perdure
