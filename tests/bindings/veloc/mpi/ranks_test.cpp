// Runs on three ranks. Nothing here uses ASSERT, which would take one rank out of step.

#include <veloc.h>

#include <stdexcept>
#include <thread>
#include <veloc.hpp>

#include "../veloc_files.hpp"
#include "world.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Ranks : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    configure("");
    start();
  }

  void TearDown() override {
    printed_by([] { VELOC_Finalize(1); });
    on_first_rank([&] { place.remove(); });
  }

  void configure(const std::string& more) const {
    on_first_rank([&] { place.configure(place.both_tiers() + more + "mode = " + GetParam()); });
  }

  void start(MPI_Comm communicator = MPI_COMM_WORLD) {
    client = veloc::get_client(communicator, place.settings_file());
    EXPECT_DONE(VELOC_Mem_protect(0, data.data(), data.size(), 8));
  }

  /// Ends the job, lets rank 0 do `damage`, and starts another job.
  template <class Action>
  void relaunch_after(const Action& damage) {
    EXPECT_DONE(VELOC_Finalize(1));
    on_first_rank(damage);
    start();
  }

  static Data contents(int version, int owner) { return data_for(version * 10 + owner); }
  void fill(int version) { std::ranges::copy(contents(version, rank), data.begin()); }

  void save(std::initializer_list<int> versions) {
    for (const int version : versions) {
      fill(version);
      EXPECT_DONE(VELOC_Checkpoint("heat", version));
    }
  }

  /// Expects that this is the version on offer, and that it restores.
  void expect_newest(int version) {
    fill(0);
    printed_by([&] { EXPECT_EQ(VELOC_Restart_test("heat", 0), version); });
    EXPECT_DONE(VELOC_Restart("heat", version));
    EXPECT_TRUE(data == contents(version, rank));
  }

  /// Leaves VeloC's own files of a job with that many ranks.
  void inherit(int version, int ranks, bool aggregated = false) const {
    on_first_rank([&] {
      std::string joined;
      std::string index = bytes_of<std::int64_t>(ranks);
      for (int id = 0; id < ranks; ++id) {
        const std::string bytes = veloc_bytes({{0, contents(version, id)}});
        if (!aggregated)
          write_file(veloc_path(place.persistent(), std::to_string(id), version), bytes);
        index += bytes_of<std::uint64_t>(joined.size());
        joined += bytes;
      }
      if (!aggregated) return;
      write_file(veloc_path(place.persistent(), "agg", version), joined);
      write_file(veloc_path(place.persistent() / "meta", "agg", version), index);
    });
  }

  /// Runs `action` in a job of the first two ranks.
  template <class Action>
  void on_two_ranks(const Action& action) {
    EXPECT_DONE(VELOC_Finalize(1));
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (pair == MPI_COMM_NULL) return;
    start(pair);
    MPI_Comm_free(&pair);
    action();
  }

  const int rank = world_rank();
  const Workspace place = shared_workspace();
  Data data = Data(default_words);
  veloc::client_t* client = nullptr;
};
TEST_P(Ranks, RestartFromTheNewestOfVelocsOwnVersionsThatAllCanRead) {
  inherit(1, 3, /*aggregated=*/true);
  for (const int version : {2, 3}) inherit(version, 3);
  inherit(4, 2);
  expect_newest(3);
  on_first_rank([&] { fs::resize_file(veloc_path(place.persistent(), "1", 3), 100); });
  const std::string printed = printed_by([] { EXPECT_EQ(VELOC_Restart_test("heat", 0), 2); });
  if (rank == 0) {
    EXPECT_THAT(printed, AllOf(HasSubstr("only 2 of 3 ranks"), HasSubstr("cut short")));
  } else {
    EXPECT_EQ(printed, "");
  }
  for (const int version : {1, 2}) {
    const int target = (rank + 1) % 3;
    printed_by([&] { EXPECT_TRUE(client->restart("heat", version, target)); });
    EXPECT_TRUE(data == contents(version, target));
    printed_by([&] { EXPECT_DONE(VELOC_Restart("heat", version)); });
    EXPECT_TRUE(data == contents(version, rank));
  }
  save({3});
  relaunch_after([] {});
  expect_newest(3);
}

TEST_P(Ranks, RefuseVelocsOwnFilesOfAnotherNumberOfRanks) {
  inherit(1, 2);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0),
                 "files of 2 ranks in " + place.persistent().string() + ", and this job has 3");
  inherit(2, 4, /*aggregated=*/true);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), "files of 4 ranks");
  inherit(3, 4);
  inherit(4, 3);  // It may as well be the larger job's, without its last rank.
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), "files of 4 ranks");
  printed_by([&] { EXPECT_EQ(client->restart_test("heat", 0, rank), 3); });
  EXPECT_ERROR_RESULT(client->restart_test("heat", 3, 4), VELOC_FAILURE, "no rank 4");
}

INSTANTIATE_TEST_SUITE_P(Mode, Ranks, testing::Values("sync", "thread", "async"),
                         [](const auto& test) { return test.param; });

TEST_P(Ranks, EachRankGetsItsOwnDataBack) {
  save({1, 2});
  expect_newest(2);
  relaunch_after([&] { fs::remove_all(place.scratch()); });
  expect_newest(2);
}

TEST_P(Ranks, NoRankWaitsForAnotherToCheckpoint) {
  if (rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  save({1, 2, 3});
  EXPECT_DONE(VELOC_Checkpoint_wait());
  if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  expect_newest(3);
}

TEST_P(Ranks, CheckpointEndWithZeroOnOneRankPublishesNothingAndKeepsTheLastGoodVersion) {
  configure("max_versions = 1\nscratch_versions = 1\n");
  relaunch_after([] {});
  save({1});
  for (int version = 2; version <= 4; ++version) {
    fill(version);
    EXPECT_DONE(VELOC_Checkpoint_begin("heat", version));
    EXPECT_DONE(VELOC_Checkpoint_mem());
    EXPECT_DONE(VELOC_Checkpoint_end(rank == version - 2 ? 0 : 1));
  }
  relaunch_after([] {});
  expect_newest(1);
}

TEST_P(Ranks, ACheckpointThatFailsOnOneRankKeepsTheRanksInStep) {
  if (rank == 1) client->mem_protect(1, [](std::ostream&) { throw std::logic_error("torn"); }, {});
  printed_by([&] { EXPECT_EQ(client->checkpoint("heat", 7), rank != 1); });
  if (rank == 1) client->mem_unprotect(1);
  save({2});
  expect_newest(2);
}

TEST_P(Ranks, ABadNameOrVersionOnOneRankCostsOnlyThatVersion) {
  const std::string printed = printed_by([&] {
    VELOC_Checkpoint("heat", rank == 2 ? -1 : 8);
    VELOC_Checkpoint(rank == 0 ? nullptr : "heat", 9);
    EXPECT_EQ(VELOC_Restart_test("heat", 0), no_version);
    VELOC_Checkpoint_wait();
  });
  EXPECT_THAT(printed, HasSubstr("all ranks must take the same checkpoints"));
  save({2});
  expect_newest(2);
}

TEST_P(Ranks, AVersionThatOneRankLacksIsNotOffered) {
  save({1, 2});
  relaunch_after([&] {
    fs::remove(shard_file(place.scratch(), 2, 1));
    fs::remove(shard_file(place.persistent(), 2, 1));
  });
  expect_newest(1);
}

TEST_P(Ranks, AFlippedBitOnOneRankTakesAllRanksToAnOlderVersion) {
  save({1, 2});
  relaunch_after([&] {
    flip_bit(shard_file(place.scratch(), 2, 0));
    flip_bit(shard_file(place.persistent(), 2, 0));
  });
  expect_newest(1);
}

TEST_P(Ranks, ARestartThatDoesNotFitOnOneRankFailsOnAllWithBuffersUntouched) {
  save({1});
  fill(0);
  if (rank == 1) VELOC_Mem_protect(0, data.data(), 1, 8);
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "only 8 are protected");
  EXPECT_TRUE(data == contents(0, rank));
}

TEST_P(Ranks, ADeserializerThatFailsOnOneRankFailsTheRestartOnAll) {
  save({1});
  client->mem_protect(0, {}, [&](std::istream&) { return rank != 2; });
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "(rank 2)");
}

TEST_P(Ranks, RanksThatAskForDifferentThingsAllGetAnError) {
  save({1, 2});
  EXPECT_REFUSED(VELOC_Restart("heat", rank == 0 ? 1 : 2), "the same checkpoint");
  EXPECT_REFUSED(VELOC_Restart_test(rank == 1 ? nullptr : "heat", 0), "can't name");
  expect_newest(2);
}

TEST_P(Ranks, ARestartWorksWhenOnlySomeRanksStillHaveTheOffer) {
  save({1});
  EXPECT_EQ(VELOC_Restart_test("heat", 0), 1);
  if (rank == 1) VELOC_Cleanup("heat");
  fill(0);
  EXPECT_DONE(VELOC_Restart("heat", 1));
  EXPECT_TRUE(data == contents(1, rank));
}

TEST_P(Ranks, ARestartOnFewerRanksIsAnErrorThatNamesBothCounts) {
  save({7});
  on_two_ranks([] {
    EXPECT_THAT(printed_by([] { EXPECT_EQ(VELOC_Restart_test("heat", 0), VELOC_FAILURE); }),
                AllOf(HasSubstr("3 ranks"), HasSubstr(" 2")));
    EXPECT_REFUSED(VELOC_Restart("heat", 7), "3 ranks");
  });
}

TEST_P(Ranks, FewerRanksCanReadTheShardsThatTheyName) {
  save({1});
  on_two_ranks([&] {
    EXPECT_EQ(client->restart_test("heat", 0, rank + 1), 1);
    EXPECT_TRUE(client->restart("heat", 1, rank + 1));
    EXPECT_TRUE(data == contents(1, rank + 1));
  });
}

TEST_P(Ranks, OneRankAloneCanAskAboutATargetAndRanksCanThenReadDifferentVersions) {
  save({1, 2});
  relaunch_after([] {});
  if (rank == 1) {
    EXPECT_EQ(client->restart_test("heat", 0, 2), 2);
  }
  const int version = rank == 1 ? 2 : 1;
  EXPECT_TRUE(client->restart("heat", version, rank == 1 ? 2 : -1));
  EXPECT_TRUE(data == contents(version, rank == 1 ? 2 : rank));
}

TEST_P(Ranks, AnIndependentProcessCanReadTheShardOfARank) {
  save({1});
  EXPECT_DONE(VELOC_Finalize(1));
  MPI_Barrier(MPI_COMM_WORLD);
  client = veloc::get_client(static_cast<unsigned>(rank), place.settings_file());
  client->mem_protect(0, data.data(), data.size(), 8);
  EXPECT_EQ(client->restart_test("heat", 0, 3), no_version);
  EXPECT_TRUE(client->restart("heat", 1, 2 - rank));
  EXPECT_TRUE(data == contents(1, 2 - rank));
}

TEST_P(Ranks, OriginalsChangeOnlyWhenEveryRankHasTheVersion) {
  const fs::path original = place.disk / ("state" + std::to_string(rank));
  for (const int version : {1, 2}) {
    EXPECT_TRUE(client->checkpoint_begin("heat", version));
    if (rank != 2) write_file(client->route_file(original), std::to_string(version));
    EXPECT_TRUE(client->checkpoint_end(version == 1 || rank != 2));
    EXPECT_TRUE(client->checkpoint_wait());
    EXPECT_EQ(read_file(original), rank == 2 ? "" : "1");
  }
  EXPECT_EQ(client->restart_test("heat", 0), 1);
}

TEST_P(Ranks, PollingCheckpointFinishedIsEnoughToGetTheOriginal) {
  const fs::path original = place.disk / ("state" + std::to_string(rank));
  EXPECT_TRUE(client->checkpoint_begin("heat", 1));
  write_file(client->route_file(original), "one");
  EXPECT_TRUE(client->checkpoint_end(true));
  while (!client->checkpoint_finished()) std::this_thread::yield();
  EXPECT_EQ(read_file(original), "one");
}

TEST_P(Ranks, BadSettingsOnOneRankFailInitOnAll) {
  EXPECT_DONE(VELOC_Finalize(1));
  const std::string file = rank == 1 ? "no such file" : place.settings_file();
  EXPECT_REFUSED(VELOC_Init(MPI_COMM_WORLD, file.c_str()), "no such file");
}

}  // namespace
}  // namespace perdure::drop_in_test
