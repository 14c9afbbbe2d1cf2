// Every rank runs every test, and checks for the same outcome. There are at least two ranks.

#include "mpi/world.hpp"

namespace perdure::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class OnAllRanks : public SharedStore, public testing::TestWithParam<const char*> {
 protected:
  OnAllRanks() : SharedStore(GetParam()) {}

  Checkpointer open(const Options& options = {}) {
    Checkpointer run{"run", MPI_COMM_WORLD, options};
    run.protect("cells", cells);
    return run;
  }

  /// Rank 0 has none.
  std::vector<int> cells_of(int version) const {
    return std::vector<int>(static_cast<std::size_t>(rank) * 1000, version * 100 + rank);
  }

  void save(Checkpointer& run, int version) {
    cells = cells_of(version);
    run.checkpoint(version);
  }

  const bool is_odd_one_out = rank == 1;
  std::vector<int> cells;
};

INSTANTIATE_TEST_SUITE_P(Mpi, OnAllRanks, testing::Values("sync", "thread", "async"),
                         [](const auto& mode) { return mode.param; });

TEST_P(OnAllRanks, EachRankGetsItsOwnShardBack) {
  Checkpointer writer = open();
  EXPECT_EQ(writer.restore(), std::nullopt);
  for (const int version : {1, 2, 3}) save(writer, version);
  EXPECT_EQ(writer.wait(), best_level(folder));
  writer.close();

  cells = {-1};
  Checkpointer reader = open();
  EXPECT_EQ(reader.restore(), 3);
  EXPECT_EQ(cells, cells_of(3));
  reader.close();
}

TEST_P(OnAllRanks, OneRanksBadArgumentFailsTheOpen) {
  EXPECT_THAT([&] { open(Options().set("mtbf", is_odd_one_out ? "soon" : "1h")); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "mtbf"));
  EXPECT_THAT([&] { Checkpointer run(is_odd_one_out ? "a/b" : "run", MPI_COMM_WORLD); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "a/b"));
  EXPECT_THAT([] { Checkpointer run("run", MPI_COMM_NULL); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "MPI_COMM_NULL"));
}

TEST_P(OnAllRanks, OneRanksMismatchLeavesEveryRanksBuffersUntouched) {
  Checkpointer run = open();
  save(run, 1);
  cells = {-1};
  if (is_odd_one_out) run.protect("cells", cells, {{1}});
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "int32[1000]"));
  EXPECT_THAT(cells, testing::ElementsAre(-1));
  run.close();
}

TEST_P(OnAllRanks, OneRanksBadRequestFailsTheRestore) {
  Checkpointer run = open();
  save(run, 1);
  EXPECT_THAT([&] { run.restore(is_odd_one_out ? 2 : 1); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "different versions"));
  EXPECT_THAT([&] { run.restore_only({is_odd_one_out ? "typo" : "cells"}); },
              fails_with(PERDURE_ERROR_NOT_FOUND, "typo"));
  EXPECT_EQ(run.restore(), 1);
  run.close();
}

TEST_P(OnAllRanks, OneRanksDeserializerFailsTheRestore) {
  Checkpointer run = open();
  run.protect_serialized(
      "mesh", [](std::ostream&) {},
      [&](std::istream&) {
        if (is_odd_one_out) throw std::runtime_error("the mesh is tangled");
      });
  save(run, 1);
  EXPECT_THAT([&] { run.restore(); }, ThrowsMessage<std::runtime_error>(HasSubstr("tangled")));
  run.close();
}

TEST_P(OnAllRanks, ACheckpointThatOneRankCouldNotTakeIsSkippedAndTheNextIsComplete) {
  bool broken = false;
  Checkpointer run = open();
  run.protect_serialized(
      "mesh",
      [&](std::ostream&) {
        if (broken) throw std::runtime_error("the mesh is tangled");
      },
      [](std::istream&) {});
  save(run, 1);
  broken = is_odd_one_out;
  EXPECT_EQ(perdure_checkpoint(run.handle(), 2) < 0, is_odd_one_out);
  EXPECT_EQ(run.select(), 1);

  broken = false;
  save(run, 3);
  EXPECT_EQ(run.restore(), 3);
  EXPECT_EQ(run.select(2), std::nullopt);
}

TEST_P(OnAllRanks, ACheckpointThatOneRankAbortedIsNeverOffered) {
  Checkpointer run = open();
  save(run, 1);
  run.begin(2);
  run.add_all();
  if (is_odd_one_out) {
    run.abort();
  } else {
    run.commit();
  }
  EXPECT_EQ(run.restore(), 1);
}

TEST_P(OnAllRanks, DueIsTrueAtTheSameCalls) {
  Checkpointer run = open(Options().set("interval", "1ms"));
  std::vector<int> steps;
  for (int step = 0; steps.size() < 3; ++step) {
    if (!run.due()) continue;
    steps.push_back(step);
    run.checkpoint(step);
  }
  std::vector<int> on_rank_0 = steps;
  MPI_Bcast(on_rank_0.data(), 3, MPI_INT, 0, MPI_COMM_WORLD);
  EXPECT_EQ(steps, on_rank_0);
  run.close();
}

}  // namespace
}  // namespace perdure::test
