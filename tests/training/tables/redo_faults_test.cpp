// Tables in a folder, on a file system that fails.

#include <numeric>

#include "support/simulated_file_system.hpp"
#include "training/redo/sizes.hpp"
#include "training/tables/trainer.hpp"

namespace perdure::tables {
namespace {

/// Enough for two compactions, of which one moves rows.
constexpr std::uint64_t last_batch = 36;

struct Way {
  const char* name;
  Loss loss;
  std::uint32_t max_lag;
  std::uint64_t cache_bytes;
};

class RedoFaults : public ::testing::Test {
 protected:
#ifdef __SANITIZE_THREAD__
  void SetUp() override { GTEST_SKIP() << "it has one thread, and would take long"; }
#endif

  Result<std::unique_ptr<Group>> open(std::uint32_t max_lag = 2, std::uint64_t cache_bytes = mib) {
    const Options options{{cache_bytes, least_log_bytes, max_lag, false, {}, /*threaded=*/false}};
    return group_on(open_redo_medium(*files, "/run/emb", training_seed().layout, options.redo),
                    options);
  }

  /// Trains until that fails, and notes the batches between which the next open must land.
  void run(const Way& way, std::uint64_t until) {
    const auto group = open(way.max_lag, way.cache_bytes);
    if (!group.ok()) return;
    Group& own = **group;
    ASSERT_GE(own.progress().batch, least);
    ASSERT_LE(own.progress().batch, most);
    while (own.progress().batch < until) {
      least = std::max(
          least, own.progress().batch - std::min<std::uint64_t>(own.progress().batch, way.max_lag));
      most = own.progress().batch + 1;
      if (!train_batch(own).ok()) return;
      if (most % 7 == 0 && own.wait().ok()) least = most;
    }
    if (own.close().ok()) least = std::max(least, until);
  }

  void expect_recovery(const Way& way) {
    const auto group = open(way.max_lag, way.cache_bytes);
    ASSERT_OK(group);
    const std::uint64_t batch = (*group)->progress().batch;
    ASSERT_GE(batch, least);
    ASSERT_LE(batch, most);
    ASSERT_EQ(image_of(**group), expected_image(batch));
    ASSERT_OK(train_to(**group, last_batch));
    ASSERT_EQ(image_of(**group), expected_image(last_batch));
  }

  /// Whether the run came as far as that call.
  bool cut_at(std::size_t call, const Way& way, std::uint64_t until) {
    files->inject({.call = call, .halts = true});
    run(way, until);
    const bool has_struck = files->is_halted();
    files->reboot(way.loss, call);
    files->take_calls();
    return has_struck;
  }

  void start_afresh() {
    files = std::make_unique<SimulatedFileSystem>();
    least = most = 0;
  }

  Sandbox sandbox;
  std::unique_ptr<SimulatedFileSystem> files = std::make_unique<SimulatedFileSystem>();
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

class PowerCut : public RedoFaults, public ::testing::WithParamInterface<Way> {};

INSTANTIATE_TEST_SUITE_P(Losing, PowerCut,
                         ::testing::Values(Way{"Everything", Loss::everything, 2, mib},
                                           Way{"DataWithoutLag", Loss::data, 0, mib},
                                           Way{"AtRandom", Loss::random, 3, mib}),
                         [](const auto& way) { return way.param.name; });

TEST_P(PowerCut, AtEveryCallLeavesABatchBoundaryFromWhichTrainingEndsTheSame) {
  std::size_t call = 0;
  for (; start_afresh(), cut_at(call, GetParam(), last_batch); ++call) {
    ASSERT_NO_FATAL_FAILURE(expect_recovery(GetParam())) << "at call " << call;
  }
  EXPECT_GT(call, 150U);
}

TEST_P(PowerCut, AtEveryCallOfARecoveryDoesTheSame) {
  for (std::size_t first = 20; first < 150; first += 29) {
    bool has_struck = true;
    for (std::size_t call = 0; has_struck; ++call) {
      start_afresh();
      ASSERT_TRUE(cut_at(first, GetParam(), last_batch));
      has_struck = cut_at(call, GetParam(), std::min(most + 1, last_batch));
      ASSERT_NO_FATAL_FAILURE(expect_recovery(GetParam())) << "at calls " << first << ", " << call;
    }
  }
}

TEST_F(RedoFaults, WhatAKilledProcessLeftUnsyncedIsSyncedBeforeItIsBuiltOn) {
  const Way way{"", Loss::everything, 2, mib};
  for (std::size_t call = 0;; ++call) {
    start_afresh();
    files->inject({.call = call, .halts = true});
    run(way, 15);
    if (!files->is_halted()) break;
    files->resume();
    run(way, 17);
    files->reboot(way.loss);
    ASSERT_NO_FATAL_FAILURE(expect_recovery(way)) << "at call " << call;
  }
}

TEST_F(RedoFaults, OneFailedCallLosesNoCommittedBatch) {
  for (std::size_t call = 0;; ++call) {
    start_afresh();
    files->inject({.call = call, .error = ENOSPC, .happens_anyway = call % 2 == 0});
    auto group = open(call % 3, 40 * kib * (call % 5 == 0 ? 1 : 9));
    if (!group.ok()) group = open();
    ASSERT_OK(group) << "at call " << call;
    if (const Status trained = train_to(**group, last_batch); !trained.ok()) {
      EXPECT_THAT(trained.error().message, HasSubstr("no space left"));
      (*group)->abort();
      ASSERT_EQ(image_of(**group), expected_image((*group)->progress().batch));
      ASSERT_OK(train_to(**group, last_batch)) << "at call " << call;
    }
    if (!(*group)->wait().ok()) {
      ASSERT_OK((*group)->wait()) << "at call " << call;
    }
    const bool has_struck = files->struck().has_value();
    files->halt();
    group->reset();
    files->reboot(Loss::random, call);
    ASSERT_EQ(image_of(*sure(open())), expected_image(last_batch)) << "at call " << call;
    if (!has_struck) break;
  }
}

TEST_F(RedoFaults, AFullDiskRefusesCommitsUntilThereIsRoomAgain) {
  const auto group = sure(open());
  ASSERT_OK(train_to(*group, 5));
  ASSERT_OK(group->wait());
  files->inject({.error = ENOSPC, .halts = true});
  EXPECT_THAT(outcome_of(train_to(*group, 20)), HasSubstr("batch 5 is stored"));
  EXPECT_EQ(image_of(*group), expected_image(7));
  EXPECT_FALSE(group->wait().ok());
  files->resume();
  ASSERT_OK(train_to(*group, 9));
  ASSERT_OK(group->close());
  EXPECT_EQ(image_of(*sure(open())), expected_image(9));
}

TEST_F(RedoFaults, AFullDiskIsFirstRidOfSegmentsThatAreOfNoUse) {
  const auto group = sure(open(0));
  ASSERT_OK(train_to(*group, 2));
  files->inject({.error = ENOSPC});
  EXPECT_OK(train_batch(*group));
  EXPECT_EQ(group->statistics()->compactions, 1U);
}

TEST_F(RedoFaults, ARepairGoesBackPastABlockThatCannotBeRead) {
  ASSERT_OK(train_to(*sure(open()), 5));
  std::set<std::string> outcomes;
  for (std::size_t call = 0; call < 40; ++call) {
    files->inject({.call = call, .error = EIO});
    outcomes.insert(outcome_of(open()));
  }
  EXPECT_THAT(outcomes, ::testing::Contains(HasSubstr("`repair` to go back to batch 3")));
}

TEST_F(RedoFaults, SegmentsThatAreLargerThanTheLogDoNotLengthenTheReplay) {
  const Seed seed{sure(make_layout({{"large", 65536, 253}}))};
  const Options options{{kib, least_log_bytes, 2, false, {}, /*threaded=*/false}};
  const std::vector<float> values(16 * 253);
  std::minstd_rand dice(1);
  for (int opens = 0; opens < 12; ++opens) {
    auto medium = sure(open_redo_medium(*files, "/large", seed.layout, options.redo));
    const auto group =
        sure(Group::adopt("test", make_local_engine(std::move(medium), false), seed, options));
    ASSERT_LE(group->statistics()->replayed_bytes, 2 * least_log_bytes);
    for (int batch = 0; batch < 9; ++batch) {
      std::vector<RowId> ids(16);
      std::iota(ids.begin(), ids.end(), dice() % 30 * 16);
      ASSERT_OK(group->assign(0, ids, values.data()));
      ASSERT_OK(group->commit(group->progress().batch + 1, ""));
    }
  }
}

TEST_F(RedoFaults, ReplayAndSpaceStayBoundedHoweverLongItTrains) {
  for (std::uint64_t batch = 50; batch <= 600; batch += batch < 500 ? 50 : 1) {
    auto group = sure(open());
    ASSERT_LE(group->statistics()->replayed_bytes, least_log_bytes * 5 / 4);
    ASSERT_OK(train_to(*group, batch));
    ASSERT_OK(group->wait());
    // Here a segment is half of the log, and its heading takes as much as two batches.
    ASSERT_LE(group->statistics()->stored_bytes,
              2 * total_entry_bytes(group->layout()) + 8 * least_log_bytes)
        << "at batch " << batch;
    if (batch < 500) files->halt();
    group.reset();
    files->resume();
  }
  EXPECT_EQ(image_of(*sure(open())), expected_image(600));
}

TEST(Victims, AreTheEmptiestUntilHalfOfTheRestIsLive) {
  const Sizes sizes{.log = 1000, .segment = 100};
  EXPECT_THAT(choose_victims({{1, 100, 60}, {2, 100, 50}}, sizes), ::testing::IsEmpty());
  EXPECT_THAT(choose_victims({{1, 100, 60}, {2, 100, 10}, {3, 100, 40}}, sizes),
              ::testing::ElementsAre(2));
  EXPECT_THAT(choose_victims({{1, 100, 30}, {2, 100, 20}, {3, 100, 10}}, {.log = 100}),
              ::testing::ElementsAre(2, 3));
}

}  // namespace
}  // namespace perdure::tables
