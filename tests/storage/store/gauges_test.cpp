#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/calibration.hpp"
#include "storage/tiers/metered_tier.hpp"
#include "support/fake_clock.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Role flash = Role::first_named;

/// Each Store stands for a process, since it has its own mapping of what is shared.
class Gauges : public ::testing::Test {
 protected:
  Gauges() {
    address.staging = sandbox.memory() + "/staging";
    address.named = {{{"flash", sandbox.disk() + "/flash", 8 * mib}}};
    address.node_ranks = {0};
    EXPECT_OK(make_staging_folder(open()));
    EXPECT_OK(open().tier(flash).create());
  }

  Store open() { return Store(address, {.clock = &clock}); }
  Status put(const Store& store, const std::string& key, std::uint64_t size) {
    return store.tier(flash).put(key, ByteView(data).first(size), {.synced = false});
  }
  std::vector<std::string> files() const { return files_below(address.named[0].path); }
  static bool is_measured(const Store& store) {
    return find_wrapper<MeteredTier>(store.tier(flash))->is_measured();
  }

  Sandbox sandbox;
  FakeClock clock;
  StoreAddress address;
  Bytes data = Bytes(8 * mib);
};

TEST_F(Gauges, CapacityCountsEarlierJobsAndWritesInProgressAndDeletingFreesIt) {
  ASSERT_OK(put(open(), "old/0.pack", 3 * mib));
  reclaim_staging(open());
  ASSERT_OK(make_staging_folder(open()));
  const Store store = open();
  const Store other = open();
  auto unfinished = *other.tier(flash).begin_put("new/1.pack", {.expected_size = gib});
  ASSERT_OK(unfinished->append(ByteView(data).first(4 * mib)));
  EXPECT_EQ(store.room(flash), mib);
  for (const std::string& file : files()) EXPECT_LE(std::filesystem::file_size(file), 4 * mib);

  const Status refused = put(store, "new/0.pack", mib + 1);
  EXPECT_TRUE(refused.is(ErrorKind::no_space));
  EXPECT_THAT(outcome_of(refused), HasSubstr("the tier's capacity of 8"));
  EXPECT_OK(put(store, "new/0.pack", mib));
  EXPECT_EQ(store.room(flash), 0);
  EXPECT_OK(put(store, record_key({"heat"}, {.ranks = 1}, Record::mark), 100));

  EXPECT_OK(other.tier(flash).remove("old/0.pack"));
  EXPECT_EQ(store.room(flash), 3 * mib);
  unfinished.reset();
  EXPECT_EQ(store.room(flash), 7 * mib);
}

TEST_F(Gauges, DeletionsFromElsewhereAreFoundBeforeARefusal) {
  const Store store = open();
  ASSERT_OK(put(store, "old/0.pack", 8 * mib));
  std::filesystem::remove(files().at(0));
  EXPECT_OK(put(store, "new/0.pack", 8 * mib));
  std::filesystem::remove(files().at(0));
  clock.advance(2s);
  EXPECT_EQ(store.room(flash), 8 * mib);
}

TEST_F(Gauges, AKilledWriterHoldsOnlyWhatItLeftOnTheTier) {
  const pid_t child = ::fork();
  if (child == 0) {
    const Store store = open();
    const auto object = *store.tier(flash).begin_put("dead/0.pack", {});
    (void)object->append(ByteView(data).first(3 * mib));
    ::raise(SIGKILL);
  }
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  const Store store = open();
  EXPECT_EQ(store.room(flash), 5 * mib);
  clock.advance(1min);
  EXPECT_EQ(store.room(flash), 8 * mib - std::filesystem::file_size(files().at(0)));
  EXPECT_EQ(find_wrapper<MeteredTier>(store.tier(flash))->other_writers(), 0);
}

TEST_F(Gauges, NodesSplitASharedTierByTheirRanks) {
  address.named[0].shared = true;
  address.ranks = 4;
  address.node_ranks = {0, 1, 2};
  const Store large = open();
  address.node_ranks = {3};
  const Store small = open();
  EXPECT_OK(put(large, "new/0-2.pack", 5 * mib));
  EXPECT_EQ(large.room(flash), mib);
  EXPECT_EQ(small.room(flash), 2 * mib);
  EXPECT_THAT(outcome_of(put(small, "new/3.pack", 3 * mib)), HasSubstr("this node's share"));
}

TEST_F(Gauges, WithoutStagingProcessesSplitWhatIsFree) {
  address.staging.clear();
  address.node_ranks = {0, 1};
  const Store store = open();
  EXPECT_TRUE(put(store, "new/0.pack", 5 * mib).is(ErrorKind::no_space));
  EXPECT_OK(put(store, "new/0.pack", 4 * mib));
  EXPECT_EQ(store.room(flash), 2 * mib);
}

TEST_F(Gauges, DoNotKeepAStagingFolderAliveOrBringItBack) {
  address.named[0].bandwidth = gib;
  const Store store = open();
  ASSERT_OK(put(store, "new/0.pack", mib));
  EXPECT_EQ(files_below(address.staging, ".gauge").size(), 3);
  reclaim_staging(store);
  EXPECT_OK(put(store, "new/1.pack", mib));
  EXPECT_FALSE(std::filesystem::exists(address.staging));
}

TEST_F(Gauges, CalibrationIsBriefAndLeavesNothing) {
  address.named[0].bandwidth = 10'000'000;
  EXPECT_OK(calibrate_tiers(open(), {}));
  EXPECT_TRUE(is_measured(open()));
  EXPECT_NEAR(open().write_speed(flash).value_or(0), 10e6, 0.3e6);
  const Instant end = clock.now();
  EXPECT_LT(end, Instant(200ms));
  EXPECT_TRUE(std::filesystem::is_empty(address.named[0].path));
  EXPECT_OK(calibrate_tiers(open(), {}));
  EXPECT_EQ(clock.now(), end);
}

TEST_F(Gauges, CalibrationGivesAnUncappedTierASpeed) {
  const Store store(address);
  EXPECT_EQ(store.write_speed(flash), std::nullopt);
  EXPECT_OK(calibrate_tiers(store, {}));
  EXPECT_GT(store.write_speed(flash).value_or(0), 0);
  EXPECT_EQ(store.room(flash), 8 * mib);
}

TEST_F(Gauges, CalibrationGivesWayToARealWriterAndToAStop) {
  address.named[0].bandwidth = 10'000'000;
  const Store store = open();
  int asked = 0;
  EXPECT_OK(calibrate_tiers(store, [&] { return ++asked > 2; }));
  const auto real = *store.tier(flash).begin_put("new/0.pack", {});
  asked = 0;
  EXPECT_OK(calibrate_tiers(store, [&] {
    if (++asked == 3) std::thread([&] { (void)real->append(ByteView(data).first(mib)); }).join();
    return false;
  }));
  EXPECT_FALSE(is_measured(store));
  EXPECT_THAT(files(), ::testing::ElementsAre(HasSubstr("0.pack")));
}

TEST_F(Gauges, CalibrationClearsWhatADeadOneLeft) {
  const Store store = open();
  const auto key_of = [](ProcessId maker) {
    return fmt::format("{}/{}", calibration_folder, transient_name(maker, 0, calibration_suffix));
  };
  ASSERT_OK(put(store, key_of({this_process().machine, 0}), kib));
  ASSERT_OK(put(store, key_of({this_process().machine + 1, 1}), kib));
  EXPECT_OK(calibrate_tiers(store, {}));
  EXPECT_THAT(files(), IsEmpty());
}

}  // namespace
}  // namespace perdure
