#include <gmock/gmock.h>

#include "analysis/variation/variation.hpp"
#include "written_run.hpp"

namespace perdure::variation {
namespace {

using testing::ElementsAre;

using Disturbance = std::function<void(WrittenRun& run, int rank, int step)>;

/// Ten steps of about a second. Rank 0 hears from the others in the order that `order` gives.
Run solver(const Disturbance& disturb = {}, const std::map<int, std::vector<int>>& order = {},
           double share_while_waiting = 1) {
  WrittenRun run(4);
  for (int step = 0; step < 10; ++step) {
    for (int rank = 0; rank < 4; ++rank) {
      run.read(rank, "/in/mesh", 0.01);
      run.read(rank, fmt::format("/in/part-{}", rank), 0.04);
      run.begin(rank, "solve");
      run.compute(rank, 0.95);
      if (disturb) disturb(run, rank, step);
      run.end(rank);
    }
    for (const int sender : order.contains(step) ? order.at(step) : std::vector{1, 2, 3}) {
      run.receive_from_any(0, sender);
    }
    run.barrier(0, share_while_waiting);
  }
  return run.done();
}

Disturbance slow_rank(int slow, int from_step = 0) {
  return [=](WrittenRun& run, int rank, int step) {
    if (rank == slow && step >= from_step) run.compute(rank, 0.5);
  };
}

/// Makes ten like calls of each rank take that long, and fetch that much from the device.
Run reader(double seconds, std::int64_t fetched, int calls = 10, int files = 1) {
  WrittenRun run(2);
  for (int at = 0; at < calls * files; ++at) {
    for (int rank = 0; rank < 2; ++rank) {
      run.read(rank, fmt::format("/in/{}", at % files), seconds / files);
      run.fetch(rank, fetched);
      run.read(rank, "/etc/other", 0.01 / files, 100);
    }
    run.barrier();
  }
  return run.done();
}

struct Explained : Variation {
  explicit Explained(const std::vector<Run>& runs, const std::optional<Sides>& given = {})
      : Variation(*explain_variation(runs, given, {})) {}

  std::vector<std::string_view> kinds() const {
    std::vector<std::string_view> names;
    for (const Cause& cause : blame.causes) names.push_back(name_of(cause.kind));
    return names;
  }
  const Cause& first() const { return blame.causes.at(0); }
  std::vector<std::string> culprits() const {
    std::vector<std::string> names;
    for (const TraceId role : first().growth.roles) names.push_back(matching.roles[role].name);
    return names;
  }
};

TEST(Causes, LikeRunsHaveNone) {
  const Explained found({solver(), solver()});
  EXPECT_FALSE(found.shift.is_real);
  EXPECT_THAT(found.kinds(), ElementsAre());
  EXPECT_TRUE(found.has_timelines);
  EXPECT_FALSE(found.first_divergence);
}

TEST(Causes, WithinTheNoiseOnlyLargeOnesAreSuspected) {
  EXPECT_THAT(Explained({solver(), solver(slow_rank(3, 9))}).kinds(), ElementsAre());
  const Explained found({solver(), solver(slow_rank(3, 8))});
  EXPECT_FALSE(found.shift.is_real);
  EXPECT_THAT(found.kinds(), ElementsAre("straggler"));
}

TEST(Causes, TheStragglerIsBlamedAndNotTheRanksThatWaitForIt) {
  const Explained found({solver(), solver(slow_rank(3))});
  EXPECT_THAT(found.kinds(), ElementsAre("straggler"));
  EXPECT_THAT(found.culprits(), ElementsAre("rank 3"));
  EXPECT_NEAR(found.first().growth.excess, 5, 0.01);
  EXPECT_EQ(found.matching.operations.at(found.first().phase).name, "solve");
  EXPECT_EQ(found.blame.roles.size(), 1);
  EXPECT_EQ(found.blame.waiting.roles.size(), 3);
}

TEST(Causes, AFasterRunIsExplainedByWhatTheBaselineLost) {
  const Explained found({solver(slow_rank(3)), solver()});
  EXPECT_LT(found.shift.others, found.shift.baseline);
  EXPECT_THAT(found.culprits(), ElementsAre("rank 3"));
}

TEST(Causes, RanksThatPollOnASharedCoreAreNoCompetingProcess) {
  const Explained found({solver({}, {}, 0.3), solver(slow_rank(3), {}, 0.3)});
  EXPECT_THAT(found.kinds(), ElementsAre("straggler"));
}

TEST(Causes, WaitingForACoreIsACompetingProcess) {
  const Explained found({solver(), solver([](WrittenRun& run, int rank, int) {
                           if (rank == 3) run.compute(rank, 0, 0.6);
                         })});
  EXPECT_THAT(found.kinds(), ElementsAre("competing_process"));
  EXPECT_THAT(found.culprits(), ElementsAre("rank 3"));
  EXPECT_NEAR(found.first().growth.excess, 6, 0.3);
}

TEST(Causes, MoreWorkOnACoreThatWasAlwaysSharedIsMoreWork) {
  const auto shared = [](double seconds) {
    WrittenRun run(0);
    run.compute(run.start("zip"), seconds, 2 * seconds);
    return run.done();
  };
  EXPECT_THAT(Explained({shared(1), shared(2)}).kinds(), ElementsAre("computation"));
}

TEST(Causes, DeviceBytesTellAColdCacheFromASlowFile) {
  const Explained slow({reader(0.1, 0), reader(0.5, 0)});
  EXPECT_THAT(slow.kinds(), ElementsAre("slow_file"));
  EXPECT_EQ(slow.matching.files.at(slow.first().files.at(0)), "/in/0");
  EXPECT_NEAR(slow.first().growth.excess, 4, 0.01) << "ranks side by side count once";
  EXPECT_THAT(Explained({reader(0.1, 0), reader(0.5, 1 << 20)}).kinds(), ElementsAre("cold_cache"));
  EXPECT_THAT(Explained({reader(0.1, 1 << 20), reader(0.5, 1 << 20)}).kinds(),
              ElementsAre("slow_file"));
  EXPECT_THAT(Explained({reader(0.1, 0), reader(0.5, 40'000)}).kinds(), ElementsAre("slow_file"));
}

TEST(Causes, MoreCallsAtTheSameSpeedAreMoreIo) {
  EXPECT_EQ(Explained({reader(0.1, 0), reader(0.1, 0, 30)}).kinds().at(0), "more_io");
}

TEST(Causes, ManySlowFilesInAFolderAreOneCause) {
  const Explained found({reader(0.1, 0, 2, 50), reader(0.9, 0, 2, 50)});
  EXPECT_THAT(found.kinds(), ElementsAre("slow_file"));
  EXPECT_EQ(found.first().files.size(), 50);
}

TEST(Causes, PagingInAMappedFileIsAColdCache) {
  const Explained found({solver(), solver([](WrittenRun& run, int rank, int) {
                           run.sleep(rank, 0.5);
                           run.fetch(rank, 100 << 20);
                         })});
  EXPECT_THAT(found.kinds(), ElementsAre("cold_cache"));
}

TEST(Causes, WaitingIsACauseOnlyWhenAllRanksWaitLonger) {
  const Explained found({solver(), solver([](WrittenRun& run, int rank, int) {
                           if (rank == 3) run.barrier(0.5);
                         })});
  EXPECT_THAT(found.kinds(), ElementsAre("communication"));
}

TEST(Causes, RanksThatLoseTheirCoresInsideMpiHaveACompetitor) {
  const Explained found({solver(), solver([](WrittenRun& run, int rank, int) {
                           if (rank == 3) run.barrier(0.5, 0.2);
                         })});
  EXPECT_THAT(found.kinds(), ElementsAre("competing_process"));
}

/// A shell that runs three programs in turn.
Run script(double reading, double pause) {
  WrittenRun run(0);
  run.sleep(run.start("sh"), 2 * reading + pause + 1);
  run.read(run.start("sort", 0.1), "/in/table", reading);
  run.read(run.start("sort", 0.2 + reading), "/in/table", reading);
  const TraceId fetch = run.start("fetch", 0.3 + 2 * reading);
  run.compute(fetch, 0.1);
  run.sleep(fetch, pause);
  return run.done();
}

TEST(Causes, LossesOfProcessesInTurnAddUpAndTheirShellIsNotBlamed) {
  const Explained found({script(1, 1), script(3, 1)});
  EXPECT_THAT(found.kinds(), ElementsAre("slow_file"));
  EXPECT_NEAR(found.first().growth.excess, 4, 0.01);
  const Explained paused({script(1, 1), script(1, 3)});
  EXPECT_THAT(paused.kinds(), ElementsAre("idle"));
  EXPECT_THAT(paused.culprits(), ElementsAre("fetch"));
}

TEST(Causes, ManyRunsAreDividedByTheirLengths) {
  const Explained found({solver(), solver(slow_rank(3)), solver(), solver(slow_rank(3)), solver()});
  EXPECT_THAT(found.sides.others, ElementsAre(1, 3));
  EXPECT_THAT(found.culprits(), ElementsAre("rank 3"));
}

TEST(Races, OneThatCostsNothingIsStillFoundWithItsCallSite) {
  const auto raced = solver({}, {{4, {1, 3, 2}}});
  const Explained found({solver(), raced});
  EXPECT_FALSE(found.shift.is_real);
  EXPECT_THAT(found.kinds(), ElementsAre("message_race"));
  const Fork& fork = found.first_divergence.value().fork;
  EXPECT_EQ(fork.calls_before, 13);
  EXPECT_EQ(fork.baseline->sender, 2);
  EXPECT_EQ(fork.other->sender, 3);
  EXPECT_EQ(raced.summary.sites.at(fork.other->own_site), "gather.c:12");
}

TEST(Races, ComeBeforeWorkThatBeganRightAfterThem) {
  const Explained found({solver(), solver(slow_rank(3, 5), {{4, {2, 1, 3}}})});
  EXPECT_THAT(found.kinds(), ElementsAre("message_race", "straggler"));
}

TEST(Races, ComeAfterAStragglerThatLostThemOrBeganMuchLater) {
  EXPECT_THAT(Explained({solver(), solver(slow_rank(1, 4), {{4, {2, 3, 1}}})}).kinds(),
              ElementsAre("straggler", "message_race"));
  EXPECT_THAT(Explained({solver(), solver(slow_rank(3, 5), {{1, {2, 1, 3}}})}).kinds(),
              ElementsAre("straggler", "message_race"));
}

TEST(Races, ComeLastWhereTheOrderChangesAllTheTime) {
  const Explained found({solver({}, {{7, {3, 2, 1}}}), solver(slow_rank(3, 5), {{4, {2, 1, 3}}})});
  EXPECT_THAT(found.kinds(), ElementsAre("straggler", "message_race"));
}

TEST(Races, AreNoCauseIfTheBaselineHasThemToo) {
  const std::map<int, std::vector<int>> order{{4, {2, 1, 3}}};
  const Explained found({solver(), solver({}, order), solver(slow_rank(3, 5), order)},
                        Sides{{0, 1}, {2}});
  EXPECT_THAT(found.kinds(), ElementsAre("straggler"));
  EXPECT_TRUE(found.first_race.value().is_usual);
}

TEST(Pace, PartsWhenTheLagOutgrowsTheNoise) {
  const Explained found({solver(), solver(slow_rank(3, 4))});
  EXPECT_NEAR(found.pace.parting.value().at.baseline, 6, 0.1);
}

}  // namespace
}  // namespace perdure::variation
