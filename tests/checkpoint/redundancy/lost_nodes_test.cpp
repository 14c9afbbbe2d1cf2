// What a job restores after its nodes have been lost, replaced or shuffled.

#include <algorithm>
#include <bit>
#include <random>

#include "cluster.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::Not;

class LostNodes : public Cluster {
 protected:
  /// Loses the nodes of the ranks in a mask, puts spares in their place, and shuffles the ranks.
  Nodes replace(Nodes nodes, unsigned ranks) {
    for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
      if ((ranks >> rank & 1) != 0) lose(std::exchange(nodes[rank], next_spare_++));
    }
    std::shuffle(nodes.begin(), nodes.end(), random);
    return nodes;
  }

  /// A job with a persistent tier that only its first version reaches, and that dies.
  void die_with_version_two_on_the_nodes(const Nodes& nodes) {
    settings.persistent = sandbox.disk() + "/store";
    write(nodes, {1});
    settings.persistent_interval = -1s;
    write(nodes, {2});
    settings.persistent_interval = 0s;
  }

  std::mt19937 random{1};

 private:
  int next_spare_ = 100;
};

/// Each loss comes on top of the ones before, so each restart must have restored the redundancy.
TEST_F(LostNodes, EveryPatternOfUpToMRestoresWithTheRanksShuffled) {
  Nodes nodes = first(6);
  write(nodes, {1, 2});
  for (unsigned lost = 0; lost < 64; ++lost) {
    if (std::popcount(lost) > 2) continue;
    nodes = replace(nodes, lost);
    ASSERT_EQ(resume(nodes), "version 2") << "without " << lost;
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(LostNodes, ShardsOfSeveralChunksSurviveInEveryModeOnDiskAndInMemory) {
  size = default_chunk_size + 11;
  settings.redundancy = Scheme{2, 2};
  settings.compression = Compression::lz4;
  std::uint64_t version = 0;
  for (const Local where : {Local::disk, Local::kept_memory}) {
    for (const Mode mode : {Mode::sync, Mode::thread, Mode::async}) {
      local = where;
      settings.mode = mode;
      write({0, 1, 2, 3, 0}, {++version});
      for (const int node : {0, 2}) lose(node);
      EXPECT_EQ(resume({3, 0, 1, 1, 2}), fmt::format("version {}", version));
      for (const int node : first(4)) lose(node);
    }
  }
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
}

TEST_F(LostNodes, TooManyAreAnErrorOnAllRanksThoughOneNodeAloneRemembers) {
  for (const unsigned lost : {0b000111U, 0b011111U}) {
    write(first(6), {1});
    EXPECT_THAT(resume(replace(first(6), lost)),
                AllOf(HasSubstr("no version of s can be restored"), HasSubstr("rank 0 is missing"),
                      HasSubstr("too little parity")));
    for (const int node : first(6)) lose(node);
  }
}

TEST_F(LostNodes, ASpareRemembersWhatItWasGiven) {
  settings.redundancy = Scheme{2, 1};
  write({0, 1, 2}, {1});
  lose(0);
  EXPECT_EQ(resume({3, 1, 2}), "version 1");
  EXPECT_THAT(resume({3, 4, 5}), HasSubstr("no version of s can be restored"));
}

TEST_F(LostNodes, TooManyGiveThePersistentCopyWithAWarning) {
  die_with_version_two_on_the_nodes(first(6));
  settings.persistent_interval = -1s;
  lose(0);
  lose(5);
  EXPECT_EQ(resume(first(6)), "version 2");
  EXPECT_EQ(resume(replace(first(6), 0b111)), "version 1");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("falling back to version 1")));
}

TEST_F(LostNodes, OneSurvivorOfAPairRestartsBothRanks) {
  settings.redundancy.reset();
  write({0, 1}, {1});
  lose(0);
  EXPECT_EQ(resume({1, 1}), "version 1");
}

TEST_F(LostNodes, ShardsAreFoundOnOtherNodesWithoutRedundancy) {
  settings.redundancy = Scheme{};
  write({0, 1, 2}, {1});
  EXPECT_EQ(resume({0, 1, 2}), "version 1");
  EXPECT_EQ(network.traffic(), Traffic{});
  EXPECT_EQ(resume({2, 0, 1}), "version 1");
  EXPECT_THAT(files_on_nodes(".parity"), IsEmpty());
}

TEST_F(LostNodes, DamageToAShardOrToParityCountsAsOneMoreLoss) {
  local = Local::disk;
  write(first(6), {1});
  flip_bit(files_below(disk_of(1), ".pack").at(0), 5000);
  EXPECT_EQ(resume(first(6)), "version 1");
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("rebuilt from parity instead")));
  flip_bit(files_below(disk_of(1), ".pack").at(0), 5000);

  flip_bit(files_below(disk_of(2), ".parity").at(0), 100);
  lose(0);
  EXPECT_EQ(resume(first(6)), "version 1");
}

TEST_F(LostNodes, DamageBeyondWhatParityCoversIsNeverRestored) {
  settings.redundancy = Scheme{2, 1};
  write(first(3), {1, 2});
  flip_bit(file_of(memory_of(1), 2, ".parity"), 100);
  lose(0);
  EXPECT_EQ(resume(first(3)), "version 1");
  EXPECT_THAT(sandbox.take_log(), Contains(HasSubstr("parity fails its checksum")));
}

TEST_F(LostNodes, PrivateStagingAloneCoversWhatIsNotYetDurableAndIsFreedAtTheEnd) {
  local = Local::private_memory;
  settings.persistent = sandbox.disk() + "/store";
  settings.persistent_interval = 1h;
  launch(first(6), [&](Session& session, std::uint32_t rank) {
    for (const int version : {1, 2, 3}) EXPECT_OK(take(session, version));
    EXPECT_OK(session.wait_here());
    EXPECT_OK(session.group().agree({}));
    // What the nodes would have if the job died here.
    if (rank == 0) {
      for (const int node : {1, 2, 4, 5}) {
        std::filesystem::copy(memory_of(node), memory_of(node + 10),
                              std::filesystem::copy_options::recursive |
                                  std::filesystem::copy_options::copy_symlinks);
      }
      std::filesystem::copy(settings.persistent, settings.persistent + ".then",
                            std::filesystem::copy_options::recursive);
    }
    EXPECT_OK(session.group().agree({}));
    EXPECT_OK(session.close());
  });
  for (const int node : first(6)) EXPECT_THAT(files_below(memory_of(node)), IsEmpty());
  std::filesystem::remove_all(settings.persistent);
  std::filesystem::rename(settings.persistent + ".then", settings.persistent);

  const Nodes spares{12, 13, 14, 15, 10, 11};
  EXPECT_EQ(resume(spares), "version 3");
  write(spares, {4});
  EXPECT_THAT(files_below(sandbox.memory()), IsEmpty());
}

}  // namespace
}  // namespace perdure
