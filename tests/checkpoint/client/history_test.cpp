// Series whose versions share chunks, as jobs write, prune and restore them.

#include <algorithm>

#include "session_fixture.hpp"
#include "storage/store/copy_check.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/manual_prune.hpp"
#include "storage/store/records.hpp"
#include "storage/store/summary.hpp"
#include "support/fake_clock.hpp"
#include "support/same_bytes.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {
namespace {

using ::testing::Contains;

/// Each version changes one of the regions, which are a chunk each.
class History : public SessionTest {
 protected:
  static constexpr std::size_t regions = 32;
  static constexpr std::size_t region_bytes = 8 * kib;
  static constexpr std::size_t shard_bytes = regions * region_bytes;

  History() {
    settings.mode = Mode::sync;
    settings.compression = Compression::off;
  }

  static Bytes bytes_of_region(std::size_t region, std::uint64_t version, std::uint32_t rank) {
    const std::uint64_t changes = (version + regions - region) / regions;
    return seeded_bytes(region_bytes, changes << 32 | region << 16 | rank);
  }

  static Result<Taken> save_next(Session& session, std::uint64_t version) {
    std::vector<RegionData> state;
    state.reserve(regions);
    for (std::size_t region = 0; region < regions; ++region) {
      state.push_back(region_of(std::to_string(region),
                                bytes_of_region(region, version, session.group().rank())));
    }
    return session.checkpoint("s", version, state);
  }

  void write(std::uint64_t first, std::uint64_t last, std::uint32_t ranks = 1) {
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      for (std::uint64_t version = first; version <= last; ++version) {
        EXPECT_OK(save_next(*session, version));
        EXPECT_OK(session->wait());
      }
      EXPECT_OK(session->close());
    });
  }

  Store persistent_alone() const {
    const StoreAddress all = *locate_store(settings, environment, IfMissing::fail);
    return Store({.persistent = all.persistent}, environment);
  }

  /// The versions whose every byte comes back right from the persistent tier alone.
  std::vector<std::uint64_t> restorable() const {
    const Store alone = persistent_alone();
    std::vector<std::uint64_t> versions;
    for (const CatalogueEntry& entry : read_catalogue(alone, series).value_or({})) {
      bool right = entry.state == WriteState::complete;
      for (std::uint32_t rank = 0; right && rank < entry.write.ranks; ++rank) {
        const auto reader = ShardReader::open(alone, {series, entry.write, rank});
        right = reader.ok() && (*reader)->check().ok();
        for (std::size_t region = 0; right && region < regions; ++region) {
          right = read(**reader, std::to_string(region)) ==
                  bytes_of_region(region, entry.write.version, rank);
        }
      }
      if (right) versions.push_back(entry.write.version);
    }
    return versions;
  }

  CatalogueEntry entry_of(std::uint64_t version) const {
    for (const CatalogueEntry& entry : read_catalogue(store(), series).value_or({})) {
      if (entry.write.version == version) return entry;
    }
    throw std::runtime_error("no such version");
  }

  std::uint64_t bytes_in_packs() const {
    std::uint64_t total = 0;
    for (const std::string& path : files_below(settings.persistent, ".pack")) {
      total += std::filesystem::file_size(path);
    }
    return total;
  }

  /// In version 1's pack, the chunk that the next 30 versions share.
  void damage_shared_chunk() const {
    flip_bit(file_of(settings.persistent, 1), pack_header_size + shard_bytes - 1);
  }

  const Series series{"s"};
};

TEST_F(History, PruningTheBaseOfAChainHidesItAndKeepsWhatLaterVersionsNeed) {
  settings.max_versions = 2;
  write(1, 5, /*ranks=*/2);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(4, 5));
  EXPECT_THAT(restorable(), ElementsAre(4, 5));
  EXPECT_LT(bytes_in_packs(), 2 * (shard_bytes * 5 / 4));
  EXPECT_THAT(relaunch(2, {series, VersionQuery::Pick::exactly, 1}), "none");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(History, EachVersionIsLoggedAsPrunedOnce) {
  settings.max_versions = 1;
  write(1, 4);
  write(5, 6);
  std::vector<std::string> pruned;
  for (const Event& event : read_events(store()).value_or({})) {
    if (event.kind == "prune") pruned.push_back(event.write);
  }
  EXPECT_THAT(pruned, SizeIs(5));
  EXPECT_THAT(std::set(pruned.begin(), pruned.end()), SizeIs(5));
}

TEST_F(History, ALongOneTakesBoundedSpaceFilesAndWork) {
  SimulatedFileSystem files;
  FakeClock clock;
  environment = {&files, &clock};
  settings.persistent = "/store";
  settings.max_versions = 2;
  const auto session = open();
  std::vector<std::size_t> changes_by_version;
  for (std::uint64_t version = 1; version <= 4 * regions; ++version) {
    ASSERT_OK(save_next(*session, version));
    ASSERT_OK(session->wait());
    const std::vector<FileCall> calls = files.take_calls();
    changes_by_version.push_back(std::ranges::count_if(calls, [](const FileCall& call) {
      return call.changes_anything() || call.kind == FileCall::Kind::list ||
             call.kind == FileCall::Kind::read;
    }));
    std::uint64_t bytes = 0;
    const std::vector<std::string> paths = files.tree("/store/s.series");
    for (const std::string& path : paths) {
      if (path.ends_with(".pack")) bytes += *(*files.open(path))->size();
    }
    ASSERT_LE(bytes, 2 * (shard_bytes + 2 * region_bytes)) << "at version " << version;
    ASSERT_LE(paths.size(), 3 * (regions + 3)) << "at version " << version;
    files.take_calls();
  }
  EXPECT_OK(session->close());
  // By then it has a retired write for each region, and at version 5 it had two.
  EXPECT_LE(changes_by_version.back(), changes_by_version[4] + 10);
  EXPECT_THAT(restorable(), ElementsAre(4 * regions - 1, 4 * regions));
}

TEST_F(History, ARollbackReplacesVersionsThatOthersHaveChunksIn) {
  write(1, 6);
  write(3, 4);
  EXPECT_THAT(restorable(), ElementsAre(1, 2, 5, 6, 3, 4));
  settings.max_versions = 1;
  write(5, 5);
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(5));
  EXPECT_THAT(restorable(), ElementsAre(5));
}

TEST_F(History, TwoJobsOnOneSeriesPruneBesideEachOther) {
  settings.max_versions = 1;
  write(1, 2);
  const auto first = open();
  ASSERT_OK(save_next(*first, 3));
  const auto second = open();
  for (std::uint64_t step = 0; step < regions; ++step) {
    ASSERT_OK(save_next(*first, 4 + step));
    ASSERT_OK(first->wait());
    ASSERT_OK(save_next(*second, 100 + step));
    ASSERT_OK(second->wait());
    ASSERT_THAT(restorable(), ElementsAre(4 + step, 100 + step));
  }
  EXPECT_OK(first->close());
  EXPECT_OK(second->close());
}

TEST_F(History, ManualPrunesBesideAJobAndEachOtherLoseNothing) {
  write(1, 2);
  const Store tool = persistent_alone();
  const auto prune_until_stopped = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const auto plan = plan_manual_prune(tool, Role::persistent, series, 1);
      ASSERT_OK(plan);
      EXPECT_THAT(plan->unsound, IsEmpty());
      (void)carry_out(tool, *plan);
    }
  };
  {
    const std::jthread one(prune_until_stopped);
    const std::jthread other(prune_until_stopped);
    settings.max_versions = 3;
    write(3, 40);
  }
  EXPECT_THAT(restorable(), Contains(40));
  EXPECT_EQ(restorable(), versions_on(Role::persistent));
  EXPECT_THAT(files_below(settings.persistent, ".note"), IsEmpty());
}

TEST_F(History, APinnedVersionKeepsItsChunksInPrunedOnesWhichNoPinBringsBack) {
  write(1, 3);
  const WriteId base = entry_of(1).write;
  ASSERT_OK(pin_write(store(), series, entry_of(3).write));
  settings.max_versions = 1;
  write(4, 40);
  EXPECT_THAT(restorable(), ElementsAre(3, 40));
  EXPECT_TRUE(pin_write(store(), series, base).is(ErrorKind::not_found));
  ASSERT_OK(unpin_write(store(), series, entry_of(3).write));
  write(41, 41);
  EXPECT_THAT(restorable(), ElementsAre(41));
  EXPECT_THROW(file_of(settings.persistent, 1), std::runtime_error);
}

TEST_F(History, AReaderFollowsChunksThatAreRepackedUnderIt) {
  write(1, 20);
  const Store alone = persistent_alone();
  const auto reader = ShardReader::open(alone, {series, entry_of(20).write, 0});
  ASSERT_OK(reader);
  const std::uint64_t before = bytes_in_packs();
  ASSERT_OK(carry_out(alone, *plan_manual_prune(alone, Role::persistent, series, 1)));
  EXPECT_LT(bytes_in_packs(), before - shard_bytes / 2);
  EXPECT_TRUE(same_bytes(read(**reader, "31"), bytes_of_region(31, 20, 0)));
}

TEST_F(History, ARunningJobStopsBuildingOnDamageThatVerifyFinds) {
  const auto session = open();
  for (const std::uint64_t version : {1, 2}) ASSERT_OK(save_next(*session, version));
  ASSERT_OK(session->wait());
  damage_shared_chunk();
  EXPECT_FALSE(verify_write(persistent_alone(), entry_of(2))->is_restorable());
  ASSERT_OK(save_next(*session, 3));
  ASSERT_OK(session->close());
  EXPECT_THAT(restorable(), ElementsAre(3));
}

TEST_F(History, ALaterJobDoesNotBuildOnNotedDamageAndTheNoteGoesWithItsPack) {
  write(1, 3);
  damage_shared_chunk();
  EXPECT_THAT(restorable(), IsEmpty());
  settings.max_versions = 1;
  write(4, 4);
  EXPECT_THAT(restorable(), ElementsAre(4));
  EXPECT_THAT(*list_damaged_packs(store().tier(Role::persistent), series), IsEmpty());
}

TEST_F(History, ADamagedIndexStopsPruningWithAWarningUntilItsVersionIsPrunedItself) {
  settings.max_versions = 3;
  write(1, 3);
  std::filesystem::resize_file(file_of(settings.persistent, 3), 20);
  write(4, 5);
  EXPECT_THAT(sandbox.take_log(),
              Contains(AllOf(HasSubstr("no space is freed"), HasSubstr("s@3"))));
  write(6, 6);
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
  EXPECT_THAT(restorable(), ElementsAre(4, 5, 6));
  EXPECT_THAT(files_below(settings.persistent, ".commit"), SizeIs(3));
}

TEST_F(History, AVersionAfterSkippedFlushesRestoresFromThatTierAlone) {
  FakeClock clock;
  environment.clock = &clock;
  settings.scratch = sandbox.disk() + "/scratch";
  settings.persistent_interval = std::chrono::hours(1);
  settings.max_versions = 1;
  const auto session = open();
  for (std::uint64_t version = 1; version <= 5; ++version) {
    if (version == 5) clock.advance(std::chrono::hours(2));
    ASSERT_OK(save_next(*session, version));
  }
  ASSERT_OK(session->close());
  EXPECT_THAT(restorable(), ElementsAre(5));
  EXPECT_EQ(summarise_write(persistent_alone(), entry_of(5)).reused_bytes,
            shard_bytes - 4 * region_bytes);
}

TEST_F(History, AVersionAfterAFailedFlushRestoresFromThatTierAlone) {
  settings.scratch = sandbox.disk() + "/scratch";
  const auto session = open();
  ASSERT_OK(save_next(*session, 1));
  ASSERT_OK(session->wait());
  const std::string away = sandbox.disk() + "/away";
  std::filesystem::rename(settings.persistent, away);
  EXPECT_FALSE(save_next(*session, 2).ok() && session->wait().ok());
  std::filesystem::rename(away, settings.persistent);
  ASSERT_OK(save_next(*session, 3));
  (void)session->close();
  EXPECT_THAT(restorable(), AllOf(Contains(1), Contains(3)));
}

TEST_F(History, ScratchKeepsItsOwnChainAndItsRemainsAreNotRestoredFrom) {
  settings.scratch = sandbox.disk() + "/scratch";
  write(1, 30);
  EXPECT_THAT(versions_on(Role::scratch), ElementsAre(29, 30));
  const Store both = store();
  CheckedPacks checked;
  for (const CatalogueEntry& entry : read_catalogue(both, series).value_or({})) {
    EXPECT_TRUE(verify_write(both, entry, {.checked = &checked})->is_sound());
    EXPECT_OK((*ShardReader::open(both, {series, entry.write, 0}))->check());
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

}  // namespace
}  // namespace perdure
