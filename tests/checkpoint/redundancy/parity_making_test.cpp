// When parity is made, and what a job does when the network fails it.

#include <future>
#include <latch>

#include "checkpoint/client/safety.hpp"
#include "checkpoint/engine/protector.hpp"
#include "cluster.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::Each;

class ParityMaking : public Cluster {
 protected:
  ParityMaking() { settings.redundancy = Scheme{2, 1}; }
};

TEST_F(ParityMaking, WaitReturnsRedundantInEveryModeAndOldParityGoesWithItsVersion) {
  settings.scratch_versions = 1;
  for (const Local where : {Local::disk, Local::kept_memory}) {
    for (const Mode mode : {Mode::sync, Mode::thread, Mode::async}) {
      local = where;
      settings.mode = mode;
      launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
        for (int version = 1; version <= 6; ++version) EXPECT_OK(take(session, version));
        EXPECT_EQ(session.wait().value_or(Level::none), Level::redundant);
        EXPECT_OK(session.close());
      });
      EXPECT_THAT(versions_with(".parity"), ElementsAre(6));
      EXPECT_THAT(files_on_nodes("/redundant"), SizeIs(3));
      EXPECT_THAT(files_on_nodes(where == Local::disk ? ".pack" : ".slot"), SizeIs(3));
      for (const int node : first(3)) lose(node);
    }
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(ParityMaking, ARankThatIsLateHoldsUpNoCheckpoint) {
  settings.mode = Mode::sync;
  std::latch others_are_done(2);
  launch(first(3), [&](Session& session, std::uint32_t rank) {
    if (rank == 1) others_are_done.wait();
    EXPECT_OK(take(session, 1));
    if (rank != 1) others_are_done.count_down();
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(files_on_nodes(".parity"), SizeIs(3));
}

TEST_F(ParityMaking, NobodyWaitsForAShardThatItsRankAborted) {
  for (const Mode mode : {Mode::thread, Mode::async}) {
    settings.mode = mode;
    launch(first(3), [&](Session& session, std::uint32_t rank) {
      EXPECT_OK(session.begin("s", 1));
      EXPECT_OK(rank == 1 ? session.abort() : status_of(session.commit()));
      EXPECT_OK(session.wait_here());
      EXPECT_OK(take(session, 2));
      EXPECT_OK(session.close());
    });
  }
  EXPECT_THAT(versions_with(".parity"), ElementsAre(2));
}

TEST_F(ParityMaking, TheLastRedundantVersionStaysWhileLaterOnesGetNoParity) {
  settings.scratch_versions = 1;
  network.skip_waits();
  std::uint64_t seed = 0;
  for (const Local where : {Local::disk, Local::kept_memory}) {
    for (const auto fault : {&FaultyNetwork::cut, &FaultyNetwork::freeze}) {
      local = where;
      const std::uint64_t after_bytes = 37'000 * seed++;
      launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
        EXPECT_OK(take(session, 1));
        EXPECT_OK(session.wait());
        once(session, [&] { (network.*fault)("node2", after_bytes); });
        for (int version = 2; version <= 7; ++version) EXPECT_OK(take(session, version));
        EXPECT_THAT(outcome_of(session.wait()),
                    AllOf(HasSubstr("redundant: cannot fetch the shard"), HasSubstr("127.0.0.1")));
        EXPECT_THAT(outcome_of(session.close()), HasSubstr("cannot make version 7 of s redundant"));
      });
      network.heal_all();
      lose(2);
      EXPECT_EQ(resume(first(3)), "version 1");
      for (const int node : first(3)) lose(node);
    }
  }
}

TEST_F(ParityMaking, AWaitMakesUpForParityOnceTheNetworkIsBack) {
  launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
    once(session, [&] { network.cut("node1"); });
    EXPECT_OK(take(session, 1));
    EXPECT_FALSE(session.wait().ok());
    once(session, [&] { network.heal_all(); });
    EXPECT_EQ(session.wait().value_or(Level::none), Level::redundant);
    EXPECT_OK(session.close());
  });
  lose(1);
  EXPECT_EQ(resume(first(3)), "version 1");
}

TEST_F(ParityMaking, AByteThatTheNetworkCorruptsIsFetchedAgain) {
  for (const int node : first(3)) {
    network.corrupt("", 1 + 70'000 * static_cast<std::uint64_t>(node));
    write(first(3), {1});
    EXPECT_TRUE(network.has_struck(""));
    lose(node);
    network.corrupt("", 20'000);
    EXPECT_EQ(resume(first(3)), "version 1");
    EXPECT_TRUE(network.has_struck(""));
  }
}

TEST_F(ParityMaking, ARebuildDoesWithoutAPeerThatFailsHalfwayOrEndsInAnError) {
  network.skip_waits();
  for (const std::uint32_t parity : {2, 1}) {
    for (const auto fault : {&FaultyNetwork::cut, &FaultyNetwork::freeze}) {
      settings.redundancy = Scheme{4 - parity, parity};
      write(first(4), {1});
      lose(0);
      launch(first(4), [&](Session& session, std::uint32_t /*rank*/) {
        once(session, [&] { (network.*fault)("node2", 10'000); });
        EXPECT_THAT(check(session), HasSubstr(parity == 2 ? "version 1" : "cannot rebuild"));
        (void)session.close();
      });
      EXPECT_TRUE(network.has_struck("node2"));
      network.heal_all();
      for (const int node : first(4)) lose(node);
    }
  }
}

TEST_F(ParityMaking, NodesThatCannotConnectFailTheOpenOnlyIfRedundancyWasAskedFor) {
  network.refuse("node1");
  run_ranks(3, [&](std::unique_ptr<Group> group) {
    const int node = static_cast<int>(group->rank());
    EXPECT_THAT(outcome_of(open_on(node, std::move(group))), HasSubstr("cannot set up redundancy"));
  });
  settings.redundancy.reset();
  launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
    EXPECT_OK(take(session, 1));
    EXPECT_EQ(session.wait().value_or(Level::none), Level::staged);
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("checkpoints get no redundancy")));
}

TEST_F(ParityMaking, AnIntervalSparesAllButTheFirstVersionAndTheOneThatIsWaitedFor) {
  settings.ec_interval = 1h;
  write(first(3), {1, 2, 3, 4});
  EXPECT_THAT(versions_with(".parity"), ElementsAre(1, 4));
  settings.ec_interval = 1ns;
  write(first(3), {5, 6, 7});
  EXPECT_THAT(versions_with(".parity"), ElementsAre(1, 4, 5, 6, 7));
  settings.ec_interval = -1s;
  write(first(3), {8});
  EXPECT_THAT(versions_with(".parity"), SizeIs(5));
}

TEST_F(ParityMaking, RanksThatLeaveWithoutClosingStillServeEachOther) {
  size = 2 * mib;
  for (const Mode mode : {Mode::thread, Mode::async}) {
    settings.mode = mode;
    const auto version = static_cast<std::uint64_t>(mode);
    launch(first(3),
           [&](Session& session, std::uint32_t /*rank*/) { EXPECT_OK(take(session, version)); });
    lose(1);
    EXPECT_EQ(resume(first(3)), fmt::format("version {}", version));
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(ParityMaking, AWaitRecordsTheNewestVersionOfASeriesThatIsTooOldForTheTallies) {
  settings.ec_interval = 1h;
  settings.scratch_versions = 1;
  size = 8;
  launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
    for (const int version : {1, 2}) EXPECT_OK(take(session, version));
    const RegionData region = region_of("u", Bytes(8));
    for (int version = 100; version < 170; ++version) {
      EXPECT_OK(session.checkpoint("other", version, {&region, 1}));
    }
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(versions_with("/redundant"), ElementsAre(2, 169));
  EXPECT_THAT(versions_with(".parity"), ElementsAre(2, 169));
  lose(0);
  EXPECT_EQ(resume(first(3)), "version 2");
}

TEST_F(ParityMaking, AVersionThatIsFoundTwiceIsMadeRedundantAgain) {
  write(first(3), {1});
  lose(0);
  launch(first(3), [&](Session& session, std::uint32_t /*rank*/) {
    for (int times = 0; times < 2; ++times) EXPECT_EQ(check(session), "version 1");
    EXPECT_OK(session.close());
  });
  lose(1);
  EXPECT_EQ(resume(first(3)), "version 1");
}

TEST_F(ParityMaking, OneDecisionEndsTheWaitOfEveryDutyForThatWrite) {
  const auto here =
      std::make_shared<const Store>(*locate_store(settings_of(0), {}, IfMissing::create));
  const ParityTask task{0, {"s"}, {{1, 1}, 0, 1, 2}, {{}, {{{{1, 0, 1}}}}, {{1, {}}}}};
  std::array<std::promise<Status>, 2> reports;
  Engine engine(0);
  Protector protector(here, {}, engine);
  for (std::promise<Status>& report : reports) {
    protector.submit(task, [&](std::uint64_t, const Status& end) { report.set_value(end); });
  }
  protector.decide(task.write, /*complete=*/true);
  for (std::promise<Status>& report : reports) {
    std::future<Status> end = report.get_future();
    ASSERT_EQ(end.wait_for(1min), std::future_status::ready);
    EXPECT_THAT(outcome_of(end.get()), HasSubstr("cannot fetch the shard of rank 1"));
  }
}

TEST(Safety, EndsARoundBeforeTheCheckpointThatTheIntervalWillHavePassedAt) {
  const Instant start;
  Safety safety({1, 1}, 100s, start);
  safety.note_chosen({"a"});
  EXPECT_FALSE(safety.is_round_over(start + 40s, /*after_checkpoint=*/true));
  EXPECT_TRUE(safety.is_round_over(start + 80s, /*after_checkpoint=*/true));
  EXPECT_FALSE(safety.wants_parity({"a"}));
  EXPECT_TRUE(safety.wants_parity({"b"}));
  safety.begin_round(start + 120s);
  EXPECT_TRUE(safety.wants_parity({"a"}));
}

}  // namespace
}  // namespace perdure
