// Jobs of one, two and three ranks that restart from each other's checkpoints.

#include <functional>
#include <numeric>

#include "gpu.hpp"
#include "mpi/world.hpp"

namespace perdure::test {
namespace {

using testing::ElementsAre;

std::vector<int> counting(int first, int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class OnSomeRanks : public SharedStore, public testing::Test {
 protected:
  OnSomeRanks() : SharedStore("thread") {}

  /// Runs a job on the first `ranks` ranks.
  void launch(int ranks, const std::function<void(Checkpointer&)>& body) const {
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &some);
    if (some != MPI_COMM_NULL) {
      Checkpointer run{"run", some};
      EXPECT_NO_THROW(body(run));
      run.close();
      MPI_Comm_free(&some);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  /// The numbers 0 to 9 as "particles", of which rank 0 has 9.
  void save_particles() const {
    launch(2, [&](Checkpointer& run) {
      std::vector<int> particles = rank == 0 ? counting(0, 9) : counting(9, 1);
      int step = 7;
      run.protect("particles", particles, Distribution::list);
      run.protect("step", step);
      run.checkpoint(1);
    });
  }
};

TEST_F(OnSomeRanks, BoxesAndReplicatedRegionsGoToGpus) {
  launch(2, [&](Checkpointer& run) {
    const gpu::Buffer grid(counting(3 * rank, 3));
    const gpu::Buffer table(counting(50, 4));
    run.protect("grid", grid.data(), {{3}, {6}, {3 * rank}});
    run.protect("table", table.data(), {{4}}, Distribution::replicated);
    run.checkpoint(1);
  });
  launch(3, [&](Checkpointer& run) {
    const gpu::Buffer grid({0, 0});
    const gpu::Buffer table({0, 0, 0, 0});
    run.protect("grid", grid.data(), {{2}, {6}, {2 * rank}});
    run.protect("table", table.data(), {{4}}, Distribution::replicated);
    run.restore();
    EXPECT_EQ(grid.get(), counting(2 * rank, 2));
    EXPECT_EQ(table.get(), counting(50, 4));
  });
}

TEST_F(OnSomeRanks, RowsWithGhostsBecomeColumnsWhoseGhostsAreLeftAlone) {
  launch(2, [&](Checkpointer& run) {
    const int first = 3 * rank;
    std::vector<int> row{-1, -1, -1, first, first + 1, first + 2};
    run.protect("grid", row, Shape({2, 3}, {2, 3}, {rank, 0}).with_ghosts({1, 0}, {0, 0}));
    run.checkpoint(1);
    row.assign(6, -2);
    EXPECT_EQ(run.restore(), 1);
    EXPECT_THAT(row, ElementsAre(-2, -2, -2, first, first + 1, first + 2));
    run.select();
    EXPECT_THAT(run.stored("grid")->shape.ghosts_before(), ElementsAre(1, 0));
    EXPECT_THAT(run.read<int>("grid"), ElementsAre(0, 0, 0, first, first + 1, first + 2));
  });
  launch(3, [&](Checkpointer& run) {
    std::vector<int> column(6, -3);
    run.protect("grid", column, Shape({2, 3}, {2, 3}, {0, rank}).with_ghosts({0, 1}));
    EXPECT_EQ(run.restore(), 1);
    EXPECT_THAT(column, ElementsAre(-3, rank, -3, -3, rank + 3, -3));
  });
  launch(1, [&](Checkpointer& run) {
    run.select();
    EXPECT_EQ(run.read<int>("grid"), counting(0, 6));
  });
}

TEST_F(OnSomeRanks, AListIsSplitEvenlyOnlyWhenTheRanksHaveChanged) {
  save_particles();
  const std::vector<std::vector<int>> starts{{0, 10}, {0, 9, 10}, {0, 4, 7, 10}};
  for (const std::vector<int>& start : starts) {
    launch(static_cast<int>(start.size()) - 1, [&](Checkpointer& run) {
      std::vector<int> particles{-1};
      run.protect("particles", particles, Distribution::list);
      EXPECT_EQ(run.restore(), 1);
      EXPECT_EQ(particles, counting(start[rank], start[rank + 1] - start[rank]));
    });
  }
}

TEST_F(OnSomeRanks, RanksChooseTheirRangesAfterLearningTheTotal) {
  save_particles();
  launch(3, [&](Checkpointer& run) {
    EXPECT_EQ(run.select(), 1);
    EXPECT_EQ(run.stored_ranks(), 2U);
    EXPECT_THAT(run.read<int>("step"), ElementsAre(7));
    const Stored stored = run.stored("particles").value();
    EXPECT_EQ(stored.distribution, Distribution::list);
    EXPECT_THAT(stored.shape.global(), ElementsAre(10));
    EXPECT_THAT(stored.shape.local(), ElementsAre(rank == 0 ? 4 : 3));
    EXPECT_THAT([&] { run.read<int>("particles"); },
                fails_with(PERDURE_ERROR_WRONG_STATE, "restore_only"));

    std::vector<int> particles{-1};
    run.protect("particles", particles, Distribution::list);
    run.choose_range("particles", rank, 1);
    EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "gap at item 3"));
    EXPECT_THAT(particles, ElementsAre(-1));
    run.choose_range("particles", 2 - rank, rank == 0 ? 8 : 1);
    EXPECT_EQ(run.restore(), 1);
    EXPECT_EQ(particles, counting(2 - rank, rank == 0 ? 8 : 1));

    EXPECT_EQ(run.restore(), 1);
    EXPECT_EQ(particles.size(), rank == 0 ? 4U : 3U) << "a choice is for one restore";
  });
}

TEST_F(OnSomeRanks, ReplicatedRegionsAreStoredOnceAndReachEveryRank) {
  const std::vector<int> weights = counting(0, 400'000);
  int saves = 0;
  std::string label = "relaxed";
  const auto protect = [&](Checkpointer& run, std::vector<int>& table) {
    run.protect("table", table, Distribution::replicated);
    run.protect_serialized(
        "label", [&](std::ostream& out) { out << label, ++saves; },
        [&](std::istream& in) { in >> label; }, Distribution::replicated);
  };
  launch(2, [&](Checkpointer& run) {
    std::vector<int> table = weights;
    protect(run, table);
    run.checkpoint(1);
  });
  EXPECT_EQ(saves, rank == 0 ? 1 : 0);
  std::vector<std::uintmax_t> second_shards;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.path().filename() == "1.pack") second_shards.push_back(file.file_size());
  }
  EXPECT_THAT(second_shards, ElementsAre(testing::Lt(10'000U)));
  MPI_Barrier(MPI_COMM_WORLD);
  for (const int ranks : {1, 2, 3}) {
    launch(ranks, [&](Checkpointer& run) {
      std::vector<int> table;
      label.clear();
      protect(run, table);
      if (rank == 0 && ranks == 3) run.unprotect("label");
      EXPECT_EQ(run.restore(), 1);
      EXPECT_TRUE(table == weights);
      EXPECT_EQ(label, rank == 0 && ranks == 3 ? "" : "relaxed");
      run.select();
      std::string text(7, ' ');
      run.read("label", text.data(), text.size());
      EXPECT_EQ(text, "relaxed");
    });
  }
}

TEST_F(OnSomeRanks, WhatOnlyRankZeroCalledReplicatedDoesNotReplaceTheOthersOwn) {
  const std::vector<int> own = counting(rank, 300'000 * (rank + 1));
  launch(2, [&](Checkpointer& run) {
    run.begin(1);
    run.add("table", own, rank == 0 ? Distribution::replicated : Distribution::per_rank);
    run.add("step", 7, Distribution::replicated);
    run.commit();
    run.select();
    EXPECT_TRUE(run.read<int>("table") == own);

    int step = 0;
    std::vector<int> table;
    run.protect("step", step);
    run.protect("table", table, Distribution::replicated);
    EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "it differed"));
    run.protect("table", table);
    EXPECT_EQ(run.restore(), 1);
    EXPECT_TRUE(table == own);
  });
}

TEST_F(OnSomeRanks, NoRankReturnsWhileItsCrashWouldCountAsAFailedRestore) {
  save_particles();
  const auto expect_no_note = [&] {
    for (const auto& file : std::filesystem::directory_iterator(folder + "/store/run.series")) {
      EXPECT_NE(file.path().extension(), ".restore");
    }
    MPI_Barrier(MPI_COMM_WORLD);
  };
  launch(3, [&](Checkpointer& run) {
    for (int round = 0; round < 5; ++round) {
      run.select();
      expect_no_note();
      run.files().restore_all();
      run.files().discard();
      expect_no_note();
      run.restore();
      expect_no_note();
    }
  });
}

TEST_F(OnSomeRanks, ARegionThatDifferedBetweenRanksIsAnErrorUntilItIsLeftOut) {
  int step = 7;
  int seed = rank;
  const auto protect = [&](Checkpointer& run) {
    run.protect("step", step);
    run.protect("seed", seed);
  };
  launch(3, [&](Checkpointer& run) {
    protect(run);
    run.checkpoint(1);
  });
  step = 0;
  launch(2, [&](Checkpointer& run) {
    protect(run);
    // However often: a mismatch is no fault of the version's.
    for (int tries = 0; tries < 4; ++tries) {
      EXPECT_THAT([&] { run.restore(); },
                  fails_with(PERDURE_ERROR_MISMATCH, "region \"seed\" can't go from 3 ranks to 2"));
    }
    EXPECT_EQ(step, 0);
    EXPECT_EQ(run.restore_only({"step"}), 1);
    EXPECT_EQ(step, 7);
  });
}

TEST_F(OnSomeRanks, ARejectionHoldsForLaterJobsOfAnySize) {
  int step = 0;
  launch(3, [&](Checkpointer& run) {
    run.protect("step", step);
    for (step = 1; step <= 2; ++step) run.checkpoint(step);
    run.wait();
    EXPECT_EQ(run.restore(), 2);
    run.reject("the energy is not finite");
    EXPECT_EQ(run.restore(), 1);
  });
  launch(2, [&](Checkpointer& run) {
    run.protect("step", step);
    EXPECT_EQ(run.restore(), 1);
  });
}

}  // namespace
}  // namespace perdure::test
