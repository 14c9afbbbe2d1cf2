// Checkpoints that don't fit in staging, and the tiers that take the rest.

#include "checkpoint/client/placement.hpp"

#include <atomic>
#include <cerrno>
#include <fstream>

#include "checkpoint/client/chunk_ring.hpp"
#include "checkpoint/client/flush_pace.hpp"
#include "checkpoint/client/session_fixture.hpp"
#include "support/same_bytes.hpp"
#include "support/watched_file_system.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using Kind = FileCall::Kind;

constexpr double mb = 1e6;

std::optional<std::size_t> place(Placement policy, std::vector<SpillFacts> tiers,
                                 std::optional<double> flush_speed, std::uint64_t left = gib) {
  return place_chunks(policy, {4 * mib, left, 16 * mib, flush_speed}, tiers);
}

TEST(PlacementPolicy, SpillsOnlyWhereThatBeatsWaiting) {
  EXPECT_EQ(place(Placement::adaptive, {{gib, 25 * mb}}, 1000 * mb), std::nullopt);
  EXPECT_EQ(place(Placement::adaptive, {{gib, 25 * mb}}, 10 * mb), 0U);
  // Slower than the flush, which has enough in hand to go on meanwhile.
  EXPECT_EQ(place(Placement::adaptive, {{gib, 500 * mb}}, 1000 * mb), 0U);
  EXPECT_EQ(place(Placement::adaptive, {{gib, 500 * mb}}, 1000 * mb, 4 * mib), std::nullopt);
}

TEST(PlacementPolicy, TakesTheQuickestTierThatHasRoom) {
  const std::vector<SpillFacts> tiers{{mib, 900 * mb}, {gib, 200 * mb}, {gib, 400 * mb}};
  EXPECT_EQ(place(Placement::adaptive, tiers, 50 * mb), 2U);
  EXPECT_EQ(place(Placement::fastest, tiers, 5000 * mb), 1U);
  EXPECT_EQ(place(Placement::wait, tiers, mb), std::nullopt);
  EXPECT_EQ(place(Placement::fastest, {tiers[0]}, mb), std::nullopt);
}

TEST(PlacementPolicy, CopesWithSpeedsThatAreNotKnown) {
  EXPECT_EQ(place(Placement::adaptive, {{gib, 900 * mb}}, std::nullopt), std::nullopt);
  EXPECT_EQ(place(Placement::adaptive, {{gib}}, 10 * mb), 0U);
  EXPECT_EQ(place(Placement::adaptive, {{gib}}, 2000 * mb), std::nullopt);
  EXPECT_EQ(place(Placement::adaptive, {{gib, mb}}, 0.0), 0U);
}

TEST(PlacementPolicy, GoesPastBusySlotsOnlyIfThatEndsSooner) {
  const std::vector<SpillFacts> tiers{{2 * gib, 500 * mb}};
  EXPECT_TRUE(should_bypass_staging(Placement::adaptive, gib, 10s, tiers));
  EXPECT_FALSE(should_bypass_staging(Placement::adaptive, gib, 1s, tiers));
  EXPECT_FALSE(should_bypass_staging(Placement::adaptive, gib, std::nullopt, tiers));
  EXPECT_FALSE(should_bypass_staging(Placement::adaptive, 3 * gib, 1h, tiers));
  EXPECT_TRUE(should_bypass_staging(Placement::fastest, gib, 1ms, tiers));
  EXPECT_FALSE(should_bypass_staging(Placement::wait, gib, 1h, tiers));
}

TEST(FlushPace, GoesByTheLastFlushFromWhenItsTurnCame) {
  FlushPace pace;
  EXPECT_EQ(pace.speed(7.0), 7.0);
  pace.note_ended(100, Instant(1s), Instant(11s));
  pace.note_ended(100, Instant(2s), Instant(16s));
  EXPECT_EQ(pace.speed(7.0), 20.0);
  EXPECT_EQ(pace.bytes_left(100, Instant(3s), Instant(18s), 20), 60U);
  EXPECT_EQ(pace.bytes_left(100, Instant(3s), Instant(23s), 20), 40U);
}

TEST(ChunkRing, NeverGivesOutMemoryThatIsInUse) {
  ChunkRing ring(100);
  for (std::uint32_t turn = 0; turn < 1000; ++turn) {
    const std::uint32_t size = 1 + turn * 37 % 60;
    while (!ring.room_for(size)) ring.pop();
    const std::uint64_t offset = ring.room_for(size).value_or(100);
    ASSERT_LE(offset + size, 100U);
    for (const LandedChunk& other : ring.chunks()) {
      ASSERT_TRUE(offset + size <= other.offset || other.offset + other.size <= offset);
    }
    ring.push({.offset = offset, .size = size});
  }
  EXPECT_GT(ring.chunks().size(), 1U);
}

/// Holds threads up until it is opened, or the test ends.
class Gate {
 public:
  void pass() const { open_.wait(false); }
  void open() {
    open_ = true;
    open_.notify_all();
  }

 private:
  std::atomic<bool> open_ = false;
};

/// 20 MiB through 3 MiB of staging, with a tier named flash.
class Placing : public SessionTest {
 protected:
  Placing() {
    size = 20 * mib + 5;
    settings.staging_size = 3 * mib;
    settings.tiers = {{"flash", flash}};
    settings.placement = Placement::fastest;
    environment.files = &files;
  }

  bool is_part(const std::string& path, const std::string& tier) const {
    return path.starts_with(tier) && path.find(".part") != std::string::npos;
  }

  /// Holds the flush up until flash gets `call`, which `on_call` then answers.
  void hold_flush_until(
      Kind call, std::function<int()> on_call = [] { return 0; }) {
    files.watch([=, this](Kind kind, const std::string& path) {
      if (kind == Kind::write && is_part(path, settings.persistent)) flush_gate.pass();
      if (kind == Kind::create && path.find(".pack.") != std::string::npos && holds_packs)
        pack_gate.pass();
      if (kind != call || !is_part(path, flash)) return 0;
      flush_gate.open();
      return on_call();
    });
  }

  static std::uint64_t bytes_below(const std::string& folder) {
    std::uint64_t bytes = 0;
    for (const std::string& path : files_below(folder)) bytes += std::filesystem::file_size(path);
    return bytes;
  }

  const std::string flash = sandbox.disk() + "/flash";
  WatchedFileSystem files;
  Gate flush_gate;
  Gate pack_gate;
  bool holds_packs = false;
};

TEST_F(Placing, EachPolicyRestoresInEachModeAndLeavesFlashEmpty) {
  environment = {};
  size = 9 * mib + 5;
  std::uint64_t version = 0;
  for (const Placement placement : {Placement::adaptive, Placement::fastest, Placement::wait}) {
    for (const Mode mode : {Mode::sync, Mode::thread, Mode::async}) {
      settings.placement = placement;
      settings.mode = mode;
      run_job({version + 1, version + 2}, mode == Mode::async ? 2 : 1);
      version += 2;
      EXPECT_EQ(relaunch(mode == Mode::async ? 2 : 1), fmt::format("version {}", version));
      EXPECT_THAT(files_below(flash), IsEmpty());
    }
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(Placing, AVersionSpreadOverThreeTiersRestoresBeforeItIsFlushed) {
  holds_packs = true;
  hold_flush_until(Kind::rename);
  const auto session = open();
  EXPECT_OK(save(*session, 1));
  EXPECT_GT(bytes_below(flash), 8 * mib);
  EXPECT_THAT(files_below(settings.persistent, ".part"), SizeIs(1));
  EXPECT_EQ(restore(*session), "version 1");

  pack_gate.open();
  EXPECT_EQ(session->wait().value_or(Level::none), Level::durable);
  EXPECT_THAT(files_below(flash, ".part"), IsEmpty());
  EXPECT_LT(bytes_below(settings.persistent), size + 64 * kib);
  EXPECT_EQ(restore(*session), "version 1");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(Placing, AScratchInMemoryKeepsNoSlotThatLeansOnAVersionWhichMayBePruned) {
  environment = {};
  size = 5 * mib;
  settings.placement = Placement::wait;
  settings.scratch = sandbox.memory() + "/scratch";
  settings.mode = Mode::async;
  run_job({1});
  EXPECT_THAT(files_below(settings.scratch, ".slot"), IsEmpty());

  // The same for a job that dies before its flush ends.
  settings.mode = Mode::thread;
  settings.placement = Placement::fastest;
  environment.files = &files;
  files.watch([](Kind kind, const std::string& path) {
    return kind == Kind::create && path.find(".pack.") != std::string::npos ? EIO : 0;
  });
  EXPECT_OK(save(*open(), 2));
  EXPECT_THAT(files_below(settings.scratch, ".slot"), SizeIs(1));
  environment = {};
  run_job({});
  EXPECT_THAT(files_below(settings.scratch, ".slot"), IsEmpty());
  EXPECT_EQ(relaunch(), "version 2");
}

TEST_F(Placing, WaitingLeavesFlashAlone) {
  settings.placement = Placement::wait;
  std::atomic<int> spills = 0;
  files.watch([&](Kind /*kind*/, const std::string& path) {
    spills += is_part(path, flash) ? 1 : 0;
    return 0;
  });
  run_job({1, 2});
  EXPECT_EQ(spills, 0);
  EXPECT_EQ(relaunch(), "version 2");
}

TEST_F(Placing, AdaptiveUsesFlashOnlyWhereItIsQuickEnough) {
  settings.placement = Placement::adaptive;
  settings.compression = Compression::off;
  std::atomic<int> spills = 0;
  files.watch([&](Kind kind, const std::string& path) {
    spills += kind == Kind::rename && is_part(path, flash) ? 1 : 0;
    return 0;
  });
  settings.tiers[0].bandwidth = 1000;
  run_job({1});
  EXPECT_EQ(spills, 0);

  size = 6 * mib;
  settings.tiers[0] = {"flash", sandbox.memory() + "/flash"};
  settings.persistent_bandwidth = 4 * mib;
  files.watch([&](Kind kind, const std::string& path) {
    spills += kind == Kind::rename && is_part(path, settings.tiers[0].path) ? 1 : 0;
    return 0;
  });
  run_job({2});
  EXPECT_EQ(spills, 1);
  EXPECT_EQ(relaunch(), "version 2");
}

TEST_F(Placing, KeepsWithinATiersCapacity) {
  settings.tiers[0].capacity = 5 * mib;
  holds_packs = true;
  hold_flush_until(Kind::create);
  const auto session = open();
  EXPECT_OK(save(*session, 1));
  EXPECT_GT(bytes_below(flash), 0U);
  EXPECT_LE(bytes_below(flash), 5 * mib);
  pack_gate.open();
  EXPECT_OK(session->close());
  EXPECT_EQ(relaunch(), "version 1");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(Placing, DoesWithoutATierThatFillsUp) {
  hold_flush_until(Kind::write, [] { return ENOSPC; });
  run_job({1});
  EXPECT_THAT(sandbox.take_log(),
              ElementsAre(AllOf(HasSubstr("flash tier"), HasSubstr("no space left"),
                                HasSubstr("version 1 of s does without"))));
  EXPECT_EQ(relaunch(), "version 1");
}

TEST_F(Placing, DoesWithoutATierThatDisappears) {
  hold_flush_until(Kind::rename, [&] {
    std::filesystem::remove_all(flash);
    return 0;
  });
  run_job({1, 2});
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("flash tier")));
  EXPECT_EQ(relaunch(), "version 2");
  EXPECT_EQ(relaunch(1, {{"s"}, VersionQuery::Pick::exactly, 1}), "version 1");
}

TEST_F(Placing, NamesTheTierThatLostSpilledChunksAndKeepsTheVersionBefore) {
  run_job({1});
  holds_packs = true;
  hold_flush_until(Kind::rename);
  const auto session = open();
  EXPECT_OK(save(*session, 2));
  std::filesystem::remove_all(flash);
  pack_gate.open();
  EXPECT_THAT(outcome_of(session->close()), AllOf(HasSubstr("flash tier"), HasSubstr("has gone")));
  EXPECT_EQ(relaunch(), "version 1");
}

TEST_F(Placing, FailsClearlyIfThePersistentTierFillsAndTakesTheNext) {
  settings.placement = Placement::wait;
  const auto session = open();
  EXPECT_OK(save(*session, 1));
  EXPECT_OK(session->wait());
  files.watch([&](Kind kind, const std::string& path) {
    return kind == Kind::write && is_part(path, settings.persistent) ? ENOSPC : 0;
  });
  EXPECT_THAT(outcome_of(save(*session, 2)),
              AllOf(HasSubstr("persistent tier"), HasSubstr("no space left")));
  EXPECT_EQ(restore(*session), "version 1");
  files.watch({});
  EXPECT_OK(save(*session, 3));
  EXPECT_OK(session->close());
  EXPECT_EQ(relaunch(), "version 3");
  EXPECT_THAT(files_below(settings.persistent, ".tmp"), IsEmpty());
}

TEST_F(Placing, StagesOnFlashWhileThePersistentTierIsAway) {
  settings.placement = Placement::adaptive;
  const auto session = open();
  files.watch([&](Kind /*kind*/, const std::string& path) {
    return path.starts_with(settings.persistent) ? EIO : 0;
  });
  EXPECT_OK(save(*session, 1));
  EXPECT_THAT(outcome_of(session->wait()), HasSubstr("persistent tier"));
  files.watch({});
  EXPECT_OK(session->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1));
  EXPECT_EQ(relaunch(), "version 1");
}

TEST_F(Placing, AnotherJobsPruneSparesAFirstCheckpointThatIsStillStreaming) {
  settings.placement = Placement::wait;
  std::atomic<bool> overtaken = false;
  files.watch([&](Kind kind, const std::string& path) {
    if (kind != Kind::rename || !is_part(path, settings.persistent) || overtaken.exchange(true)) {
      return 0;
    }
    auto other = Session::open({LoadedSettings{settings}, make_solo_group()});
    EXPECT_OK(other);
    EXPECT_OK(save(**other, 2));
    EXPECT_OK((*other)->close());
    return 0;
  });
  run_job({1});
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2));
}

TEST_F(Placing, GivesUpOnAFlushThatStalls) {
  settings.placement = Placement::wait;
  settings.timeout = 300ms;
  hold_flush_until(Kind::link);
  const auto session = open();
  EXPECT_THAT(outcome_of(save(*session, 1)), HasSubstr("has made no progress"));
  flush_gate.open();
  // The thread that was left behind drops its file last.
  while (!files_below(settings.persistent, ".tmp").empty()) real_clock().sleep(10ms);
  EXPECT_EQ(restore(*session), "none");
}

TEST_F(Placing, ACheckpointGoesPastSlotsThatAreBeingFlushed) {
  size = 6 * mib;
  settings.staging_size = 9 * mib;
  holds_packs = true;
  flush_gate.open();
  hold_flush_until(Kind::rename);
  const auto session = open();
  for (const int version : {1, 2, 3}) EXPECT_OK(save(*session, version));
  EXPECT_EQ(restore(*session), "version 3");
  pack_gate.open();
  EXPECT_OK(session->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 2, 3));
  EXPECT_THAT(files_below(flash), IsEmpty());
  EXPECT_THAT(files_below(sandbox.memory()), IsEmpty());
}

TEST_F(Placing, TakesRegionsOneByOneAndFilesToo) {
  const std::string file = sandbox.disk() + "/file";
  const Bytes contents = seeded_bytes(5 * mib + 1, 99);
  std::ofstream(file) << text_of(contents);
  const auto sized = [](std::uint64_t index) { return seeded_bytes(index * index * 7919, index); };
  const auto session = open();
  ASSERT_OK(session->begin("s", 1));
  for (std::uint64_t index = 0; index < 20; ++index) {
    const RegionData region = region_of(std::to_string(index % 17), sized(index));
    ASSERT_OK(session->add({&region, 1}));
  }
  ASSERT_OK(session->add_file("file", {}, file));
  ASSERT_OK(session->commit());
  ASSERT_OK(session->wait());
  const auto reader = session->find({{"s"}});
  ASSERT_OK(reader);
  for (std::uint64_t index = 3; index < 20; ++index) {
    EXPECT_TRUE(same_bytes(read(**reader, std::to_string(index % 17)), sized(index))) << index;
  }
  EXPECT_TRUE(same_bytes(read(**reader, "file"), contents));
}

TEST_F(Placing, UnchangedChunksAreNotWrittenAgainEitherWay) {
  Bytes bytes = seeded_bytes(size, 1);
  for (std::uint64_t version = 1; version <= 3; ++version) {
    bytes[version * 6 * mib] ^= std::byte{1};
    const auto session = open();
    const RegionData region = region_of("u", bytes);
    EXPECT_OK(session->checkpoint("s", version, {&region, 1}));
    EXPECT_OK(session->wait());
    const auto reader = session->find({{"s"}});
    ASSERT_OK(reader);
    EXPECT_TRUE(same_bytes(read(**reader, "u"), bytes));
  }
  EXPECT_LT(bytes_below(settings.persistent), size + 2 * mib + 64 * kib);
}

TEST_F(Placing, ATierThatKeepsVersionsRestoresThemAlone) {
  size = mib;
  for (const bool shared : {false, true}) {
    settings.tiers = {{.name = "flash", .path = flash, .shared = shared, .keep = 2}};
    run_job({1, 2, 3}, 2);
    EXPECT_THAT(versions_on(named_role(0)), ElementsAre(2, 3));
    std::filesystem::remove_all(settings.persistent + "/s.series");
    EXPECT_EQ(relaunch(2), "version 3");
    std::filesystem::remove_all(flash);
  }
}

TEST_F(Placing, TheLowestTierKeepsVersionsWhenThereIsNoPersistentOne) {
  settings.persistent.clear();
  settings.scratch = sandbox.memory() + "/scratch";
  const auto session = open();
  EXPECT_OK(save(*session, 1));
  EXPECT_EQ(session->wait().value_or(Level::none), Level::local);
  EXPECT_OK(session->close());
  std::filesystem::remove_all(settings.scratch + "/s.series");
  EXPECT_EQ(relaunch(), "version 1");
}

TEST_F(Placing, RanksWithDifferentTiersGetAnError) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    Settings own = settings;
    if (group->rank() == 1) own.tiers.clear();
    EXPECT_THAT(outcome_of(Session::open({LoadedSettings{own}, std::move(group)})),
                HasSubstr("different [tier.NAME] sections"));
  });
}

}  // namespace
}  // namespace perdure
