// When parity goes, and what stays for its sake.

#include <latch>

#include "checkpoint/client/safety.hpp"
#include "checkpoint/staging/kept_slots.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "cluster.hpp"
#include "support/fake_clock.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class ParityKeeping : public Cluster {
 protected:
  ParityKeeping() { settings.redundancy = Scheme{2, 1}; }

  void keep_versions_in_private_staging() {
    local = Local::private_memory;
    settings.persistent = sandbox.disk() + "/store";
    settings.persistent_interval = -1s;
  }
};

TEST_F(ParityKeeping, ThatOfAWriteWhichARankAbortsGoes) {
  settings.redundancy = Scheme{1, 1};
  local = Local::disk;
  // Ranks 0 and 2 are partners, and need nothing from the others.
  std::latch have_parity(2);
  launch(first(4), [&](Session& session, std::uint32_t rank) {
    if (rank % 2 == 0) {
      EXPECT_OK(take(session, 1));
      EXPECT_OK(session.wait_here());
      have_parity.count_down();
    } else {
      have_parity.wait();
      EXPECT_OK(session.begin("s", 1));
      EXPECT_OK(session.abort());
    }
    once(session, [&] { EXPECT_THAT(files_on_nodes(".parity"), SizeIs(2)); });
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(files_on_nodes(".parity"), IsEmpty());
  EXPECT_EQ(resume(first(4)), "none");
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(ParityKeeping, ThatOfADiscardedSeriesGoesEvenWhileItIsBeingMade) {
  const Nodes nodes{0, 1, 2, 0};
  for (const Local where : {Local::disk, Local::kept_memory}) {
    local = where;
    write(nodes, {1});
    launch(nodes, [&](Session& session, std::uint32_t /*rank*/) {
      EXPECT_OK(take(session, 2));
      EXPECT_OK(session.wait());
      EXPECT_OK(take(session, 3));
      EXPECT_OK(session.discard_local("s"));
      EXPECT_OK(session.close());
    });
    EXPECT_THAT(files_on_nodes(".parity"), IsEmpty());
    EXPECT_THAT(files_on_nodes("/redundant"), IsEmpty());
    EXPECT_EQ(resume(nodes), "none");
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(ParityKeeping, AJobWithoutRedundancyFreesWhatAnEarlierOneLeftInMemory) {
  keep_versions_in_private_staging();
  write(first(3), {1});
  EXPECT_THAT(files_on_nodes(".parity"), SizeIs(3));
  settings.redundancy = Scheme{};
  write(first(3), {2});
  EXPECT_THAT(files_on_nodes(".parity"), IsEmpty());
  EXPECT_THAT(versions_with(".slot"), ElementsAre(2));
}

TEST_F(ParityKeeping, TheNodesOfALargeDeadJobFreeItOnceRankZerosFindsTheVersionWhole) {
  keep_versions_in_private_staging();
  size = 8;
  settings.redundancy = Scheme{1, 1};
  Nodes nodes(66, 1);
  std::fill_n(nodes.begin(), 33, 0);
  write(nodes, {1});
  settings.persistent_interval = 0s;
  FakeClock clock;
  const auto daemons_store = [&](int node) {
    StoreAddress address = store_of(node).address();
    address.ranks = 66;
    for (int rank = 33 * node; rank < 33 * (node + 1); ++rank) address.node_ranks.push_back(rank);
    return Store(address, {.clock = &clock});
  };
  for (const int node : {0, 1}) EXPECT_OK(adopt_leftovers(daemons_store(node), {{"s"}}));
  drop_parity_as_others_finish(daemons_store(1), {{"s"}});
  EXPECT_THAT(files_on_nodes(".parity"), SizeIs(66));
  for (const int node : {0, 1}) drop_parity_as_others_finish(daemons_store(node), {{"s"}});
  EXPECT_THAT(files_on_nodes(".parity"), IsEmpty());
}

TEST_F(ParityKeeping, ItCountsAmongWhatAJobHasLeftInMemory) {
  keep_versions_in_private_staging();
  write(first(3), {1});
  std::filesystem::remove(files_below(memory_of(0), ".slot").at(0));
  const std::vector<StagingFolder> left = list_staging_folders(memory_of(0));
  ASSERT_THAT(left, SizeIs(1));
  EXPECT_GE(left[0].bytes, std::filesystem::file_size(files_below(memory_of(0), ".parity").at(0)));
}

TEST_F(ParityKeeping, AFullScratchGivesUpAnEarlierJobsLastRedundantVersionLast) {
  write(first(3), {1, 2});
  settings.redundancy = Scheme{};
  write(first(3), {3, 4});
  const auto next = [](KeptSlots& kept, bool in_need) {
    return kept.take_oldest(in_need).value_or(ShardId{}).write.version;
  };
  KeptSlots kept;
  kept.inherit(store_of(0), {"s"}, 0, 1);
  EXPECT_EQ(next(kept, /*in_need=*/false), 1);
  EXPECT_EQ(next(kept, /*in_need=*/true), 3);
  EXPECT_EQ(next(kept, /*in_need=*/false), 0);

  KeptSlots superseded = kept;
  superseded.supersede({"s"}, {{9, 9}, 0, 5, 3});
  EXPECT_EQ(next(superseded, /*in_need=*/false), 2);
  EXPECT_EQ(next(kept, /*in_need=*/true), 2);
  EXPECT_EQ(next(kept, /*in_need=*/true), 0);
}

TEST(Safety, ReleasesEarlierAttemptsOnceItHasASafeWriteAndLaterOnesNever) {
  Safety safety({2, 1}, 0s, Instant());
  const auto is_guarded = [&](std::uint64_t generation) {
    return safety.is_guarded({"s"}, {{generation, 1}, 0, 1, 2});
  };
  EXPECT_TRUE(is_guarded(1));
  safety.note_redundant({{"s"}, {{2, 1}, 0, 1, 2}});
  EXPECT_FALSE(is_guarded(1));
  EXPECT_TRUE(is_guarded(3));
}

}  // namespace
}  // namespace perdure
