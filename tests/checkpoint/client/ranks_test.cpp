// How ranks stay in step, and what they keep, with no barrier between them.

#include <latch>
#include <numeric>

#include "checkpoint/client/interval.hpp"
#include "checkpoint/client/session_fixture.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

/// Each thread has a time of its own, so that ranks can disagree about it.
class ThreadClock final : public Clock {
 public:
  Instant now() override { return Instant(elapsed); }
  WallTime wall() override { return real_clock().wall(); }
  void sleep(Duration duration) override { elapsed += duration; }

 private:
  static inline thread_local Duration elapsed{0};
};

class Ranks : public SessionTest {
 protected:
  void on_ranks(std::uint32_t ranks, const std::function<void(Session&, std::uint32_t)>& body) {
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      body(*session, session->group().rank());
    });
  }

  void use_thread_clock() {
    environment.clock = &clock;
    settings.mode = Mode::sync;
  }

  ThreadClock clock;
};

TEST_F(Ranks, DoNotWaitForEachOtherToCheckpoint) {
  std::latch first_is_done(1);
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    if (rank == 1) first_is_done.wait();
    for (int version = 1; version <= 80; ++version) EXPECT_OK(save(session, version));
    if (rank == 0) first_is_done.count_down();
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(versions_on(Role::persistent), SizeIs(80));
}

TEST_F(Ranks, NeverPublishWhatOneOfThemAborted) {
  settings.max_versions = 1;
  on_ranks(3, [&](Session& session, std::uint32_t rank) {
    EXPECT_OK(save(session, 1));
    for (const int version : {2, 3, 4}) {
      const RegionData region = region_of("u", state(session, version));
      EXPECT_OK(session.begin("s", version));
      EXPECT_OK(session.add({&region, 1}));
      EXPECT_OK(rank == 1 ? session.abort() : status_of(session.commit()));
    }
    EXPECT_EQ(restore(session), "version 1");
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(files_below(settings.persistent, ".pack"), SizeIs(3));
  EXPECT_EQ(relaunch(3), "version 1");
}

TEST_F(Ranks, AllHearInWaitThatOneFailed) {
  on_ranks(3, [&](Session& session, std::uint32_t rank) {
    if (rank == 2) {
      session.skip_failed("s", 1, {ErrorKind::internal, "the serializer failed"});
    } else {
      EXPECT_OK(save(session, 1));
    }
    EXPECT_EQ(outcome_of(session.wait()), "rank 2: the serializer failed");
    EXPECT_OK(save(session, 2));
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(2));
}

TEST_F(Ranks, ThatNameDifferentVersionsLoseNothingAndAreTold) {
  settings.max_versions = 1;
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    EXPECT_OK(save(session, 1));
    EXPECT_OK(save(session, 2 + rank));
    EXPECT_THAT(outcome_of(session.close()), HasSubstr("must take the same checkpoints"));
  });
  EXPECT_EQ(relaunch(2), "version 1");
}

TEST_F(Ranks, ThatTakeDifferentNumbersOfCheckpointsDoNotHang) {
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    for (std::uint32_t version = 1; version <= 1 + 2 * rank; ++version) {
      EXPECT_OK(save(session, version));
    }
    EXPECT_THAT(outcome_of(session.close()), HasSubstr("must take the same checkpoints"));
  });
  EXPECT_EQ(relaunch(2), "version 1");
}

TEST_F(Ranks, MustSeeTheSameStore) {
  run_ranks(2, [&](std::unique_ptr<Group> group) {
    Settings mine = settings;
    mine.persistent += std::to_string(group->rank());
    EXPECT_THAT(outcome_of(Session::open({LoadedSettings{mine}, std::move(group)})),
                HasSubstr("the ranks see different stores"));
  });
}

TEST_F(Ranks, AgreeOnWhenACheckpointIsDue) {
  use_thread_clock();
  settings.interval = 100s;
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    std::vector<int> steps;
    for (int step = 1; step <= 12; ++step) {
      clock.sleep(rank == 0 ? 50s : 25s);
      if (!*session.due()) continue;
      steps.push_back(step);
      EXPECT_OK(save(session, step));
    }
    EXPECT_THAT(steps, ElementsAre(5, 10));
    EXPECT_OK(session.close());
  });
}

TEST_F(Ranks, WhoseClocksDisagreeStillFlushWholeVersions) {
  use_thread_clock();
  settings.persistent_interval = 100s;
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    for (int version = 1; version <= 6; ++version) {
      EXPECT_OK(save(session, version));
      EXPECT_OK(session.due());
      clock.sleep(rank == 0 ? 50s : 1s);
    }
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1, 3, 5, 6));
  EXPECT_THAT(files_below(settings.persistent, ".pack"), SizeIs(8));
}

TEST_F(Ranks, KeepScratchVersionsAcrossRestartsAndSparePins) {
  settings.persistent.clear();
  for (const Role role : {Role::staging, Role::scratch}) {
    settings.scratch = (role == Role::staging ? sandbox.memory() : sandbox.disk()) + "/scratch";
    settings.scratch_versions.reset();
    run_job({1, 2, 3, 4}, 2);
    EXPECT_THAT(versions_on(role), ElementsAre(1, 2, 3, 4));
    const Store found = store();
    ASSERT_OK(pin_write(found, {"s"}, read_catalogue(found, {"s"})->front().write));
    settings.scratch_versions = 2;
    run_job({5}, 2);
    EXPECT_THAT(versions_on(role), ElementsAre(1, 4, 5));
    settings.scratch_versions = 1;
    run_job({6, 7, 7}, 2);
    EXPECT_THAT(versions_on(role), ElementsAre(1, 7));
    EXPECT_EQ(relaunch(2), "version 7");
  }
}

TEST_F(Ranks, InAScratchThatIsFullKeepTheNewestAndSaySo) {
  settings.persistent.clear();
  settings.scratch = sandbox.memory() + "/scratch";
  settings.staging_size = 3 * size + 30 * kib;
  settings.mode = Mode::sync;
  run_job({1, 2, 3, 4, 5});
  EXPECT_THAT(versions_on(Role::staging), ElementsAre(3, 4, 5));
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("older versions give way")));
  size *= 4;
  EXPECT_THAT(outcome_of(save(*open(), 6)), HasSubstr("there is no lower tier"));
  EXPECT_THAT(versions_on(Role::staging), ElementsAre(3, 4, 5));
}

TEST_F(Ranks, InAScratchThatIsFullGoOnForManyVersionsAndLaunches) {
  settings.persistent.clear();
  settings.scratch = sandbox.memory() + "/scratch";
  settings.staging_size = 16 * mib;
  for (const std::uint64_t first : {1, 201}) {
    run_ranks(2, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      for (std::uint64_t version = first; version <= (first == 1 ? 200 : 210); ++version) {
        EXPECT_OK(save(*session, version));
        EXPECT_OK(session->due());
      }
      EXPECT_OK(session->close());
    });
    std::uint64_t bytes = 0;
    for (const std::string& slot : files_below(settings.scratch, ".slot")) {
      bytes += std::filesystem::file_size(slot);
    }
    EXPECT_LE(bytes, 17 * mib);
    const std::vector<std::uint64_t> kept = versions_on(Role::staging);
    ASSERT_GT(kept.size(), 70U);
    EXPECT_EQ(kept.back(), first == 1 ? 200U : 210U);
    EXPECT_EQ(kept.back() - kept.front() + 1, kept.size());
    EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("older versions give way")));
  }
}

TEST_F(Ranks, MayFenceAtDifferentPoints) {
  on_ranks(2, [&](Session& session, std::uint32_t rank) {
    EXPECT_OK(session.start("s", 1, {region_of("u", state(session, 1))}));
    EXPECT_OK(rank == 0 ? session.fence() : Taken{});
    EXPECT_OK(session.due());
    EXPECT_OK(session.fence());
    EXPECT_OK(session.close());
  });
  EXPECT_EQ(relaunch(2), "version 1");
}

TEST_F(Ranks, ThatKeepAllStillDropAVersionThatIsWrittenAgain) {
  settings.mode = Mode::sync;
  size = 10;
  std::vector<std::uint64_t> versions(40);
  std::iota(versions.begin(), versions.end(), 1);
  versions.insert(versions.end(), {39, 41, 7, 42});
  run_job(versions);
  EXPECT_THAT(files_below(settings.persistent, ".pack"), SizeIs(42));
  EXPECT_THAT(files_below(settings.persistent, ".commit"), SizeIs(42));
}

TEST_F(Ranks, ThatUseANewNameEachTimeHoldOnlyTheLatest) {
  settings.mode = Mode::sync;
  const auto session = open();
  const RegionData region = region_of("u", seeded_bytes(10, 1));
  for (int step = 0; step < 70; ++step) {
    ASSERT_OK(session->checkpoint(fmt::format("step{}", step), 0, {&region, 1}));
  }
  EXPECT_THAT(files_below(settings.persistent, ".hold"), SizeIs(64));
}

TEST_F(Ranks, OfTwoLiveJobsDoNotPruneEachOthersNewest) {
  settings.max_versions = 1;
  const auto earlier = open();
  ASSERT_OK(save(*earlier, 1));
  ASSERT_OK(earlier->wait());
  run_job({101, 102});
  ASSERT_OK(save(*earlier, 2));
  EXPECT_OK(earlier->close());
  EXPECT_THAT(versions_on(Role::persistent), ElementsAre(2, 102));
}

TEST(Interval, FollowsYoungAndDalyWithinItsFloors) {
  Settings settings;
  EXPECT_EQ(checkpoint_interval(settings, {}), 5min);
  EXPECT_EQ(checkpoint_interval(settings, {12s, 1min}), 1440s - 12s);
  EXPECT_EQ(checkpoint_interval(settings, {12s, 1h}), 1h);
  settings.interval = 1s;
  EXPECT_EQ(checkpoint_interval(settings, {12s, 1h}), 1s);
}

}  // namespace
}  // namespace perdure
