// What `perdure flush` makes of the nodes that are left of a job.

#include "checkpoint/redundancy/salvage.hpp"

#include "checkpoint/staging/leftovers.hpp"
#include "cluster.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class Salvaging : public Cluster {
 protected:
  Salvaging() { settings.persistent = sandbox.disk() + "/store"; }

  void leave_on_the_nodes(const Nodes& nodes, const std::vector<std::uint64_t>& versions) {
    settings.persistent_interval = -1s;
    write(nodes, versions);
    settings.persistent_interval = 0s;
  }

  Status flush_shards_of(int node) const { return adopt_leftovers(store_of(node), {{"s"}}); }

  std::vector<Salvaged> salvage_on(int node) const {
    const auto salvaged = salvage(store_of(node), {"s"}, /*dry_run=*/false);
    EXPECT_OK(salvaged);
    return salvaged.value_or({});
  }

  std::vector<std::string> parity_in_store() const {
    return files_below(settings.persistent, ".parity");
  }
};

TEST_F(Salvaging, TheSurvivorsCompleteTheNewestVersionOneByOneAndLeaveNoParity) {
  write(first(6), {1});
  leave_on_the_nodes(first(6), {2, 3});
  lose(0);
  lose(3);
  std::set<std::uint32_t> rebuilt;
  for (const int node : {5, 1, 2, 4}) {
    EXPECT_THAT(versions_on(Role::persistent), ElementsAre(1));
    ASSERT_OK(flush_shards_of(node));
    rebuilt = salvage_on(node).at(0).rebuilt;
    lose(node);
  }
  EXPECT_THAT(rebuilt, ElementsAre(0, 3));
  EXPECT_THAT(parity_in_store(), IsEmpty());
  EXPECT_THAT(files_below(settings.persistent, "/redundant"), IsEmpty());
  EXPECT_EQ(resume(first(6)), "version 3");
}

TEST_F(Salvaging, AShardThatCannotBeFlushedCountsAsMissing) {
  settings.redundancy = Scheme{1, 1};
  local = Local::disk;
  leave_on_the_nodes(first(2), {1});
  flip_bit(files_below(disk_of(1), ".pack").at(0), 5000);
  EXPECT_FALSE(flush_shards_of(1).ok());
  EXPECT_THAT(salvage_on(1).at(0).missing, ElementsAre(0, 1));
  ASSERT_OK(flush_shards_of(0));
  EXPECT_THAT(salvage_on(0).at(0).rebuilt, ElementsAre(1));
  for (const int node : first(2)) lose(node);
  EXPECT_EQ(resume(first(2)), "version 1");
}

TEST_F(Salvaging, ParityIsClearedAwayThoughAnotherNodeRecordedTheVersion) {
  settings.redundancy = Scheme{2, 1};
  leave_on_the_nodes(first(3), {1});
  ASSERT_OK(flush_shards_of(0));
  const WriteId write = salvage_on(0).at(0).write;
  EXPECT_THAT(parity_in_store(), SizeIs(1));
  for (const int node : {1, 2}) ASSERT_OK(flush_shards_of(node));
  ASSERT_OK(commit_write(store_of(1), Role::persistent, {"s"}, write));
  salvage_on(2);
  EXPECT_THAT(parity_in_store(), IsEmpty());
}

TEST_F(Salvaging, ARestartUsesWhatAFlushLeftOnThePersistentTier) {
  settings.redundancy = Scheme{2, 1};
  local = Local::private_memory;
  leave_on_the_nodes(first(3), {1});
  ASSERT_OK(flush_shards_of(1));
  salvage_on(1);
  EXPECT_THAT(files_below(memory_of(1), ".parity"), IsEmpty());
  lose(0);
  lose(1);
  EXPECT_EQ(resume({2, 3, 4}), "version 1");
}

TEST_F(Salvaging, ARunningJobIsLeftAloneThoughItHasNoHoldOnThePersistentTier) {
  settings.redundancy = Scheme{1, 1};
  local = Local::private_memory;
  const Settings tool = settings_of(1);
  settings.persistent_interval = -1s;
  launch(first(2), [&](Session& session, std::uint32_t /*rank*/) {
    EXPECT_OK(take(session, 1));
    EXPECT_OK(session.wait());
    once(session, [&] {
      EXPECT_OK(salvage(Store(*locate_store(tool, {}, IfMissing::fail)), {"s"}, /*dry_run=*/false));
    });
    EXPECT_OK(session.close());
  });
  EXPECT_THAT(files_on_nodes(".parity"), SizeIs(2));
  EXPECT_THAT(files_below(settings.persistent, ".pack"), IsEmpty());
}

}  // namespace
}  // namespace perdure
