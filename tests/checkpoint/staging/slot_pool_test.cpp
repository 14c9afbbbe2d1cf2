#include "checkpoint/staging/slot_pool.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "checkpoint/staging/leftovers.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using Action = SlotChoice::Action;
using ::testing::SizeIs;

class Pool : public ::testing::Test {
 protected:
  ShardId shard(std::uint64_t sequence) const {
    return {{"a"}, {{1, 1}, sequence, sequence, 1}, 0};
  }

  /// Returns the slot that the write went to.
  const SlotFile* write(std::uint64_t sequence) {
    const Action action = pool->acquire({"a"}, mib, {});
    if (action != Action::create && action != Action::reuse) return nullptr;
    EXPECT_OK(pool->extend(mib, false));
    held_.push_back(pool->current());  // So that no later slot can get its address.
    EXPECT_OK(pool->publish(shard(sequence)));
    return held_.back().get();
  }

  Sandbox sandbox;
  Store store{{.staging = sandbox.memory() + "/staging", .persistent = sandbox.disk()}};
  std::optional<SlotPool> pool{std::in_place, store, StagingOptions{}};

 private:
  std::vector<std::shared_ptr<SlotFile>> held_;
};

TEST_F(Pool, PreparesTwoSlotsInTheBackground) {
  pool->expect(3 * mib);
  const auto ready = [&] {
    const auto spares = files_below(sandbox.memory(), spare_suffix);
    return std::ranges::count_if(spares, [](const std::string& path) {
      return std::filesystem::file_size(path) >= 3 * mib;
    });
  };
  for (int tries = 0; ready() < 2 && tries < 6000; ++tries) {
    real_clock().sleep(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(ready(), 2);
}

TEST_F(Pool, ReusesASlotOnceItIsOnALowerTier) {
  const SlotFile* first = write(0);
  write(1);
  EXPECT_EQ(pool->foresee({"a"}, mib, {}), Action::wait_for_flush);
  pool->unborrow(0, /*on_lower_tier=*/true);
  EXPECT_EQ(write(2), first);
  EXPECT_THAT(files_below(sandbox.memory(), ".slot"), SizeIs(2));
}

TEST_F(Pool, ReusesAnUnflushedSlotOnlyOnceItIsSuperseded) {
  const SlotFile* first = write(0);
  write(1);
  pool->unborrow(0, false);
  pool->unborrow(1, false);
  pool->decide(shard(0), true);
  EXPECT_EQ(pool->foresee({"a"}, mib, {}), Action::create);
  pool->decide(shard(1), true);
  EXPECT_EQ(write(2), first);
}

TEST_F(Pool, FreesTheSlotsThatItTookWhileAheadUnlessTheSettingsGrantThem) {
  const auto slots = [&] {
    return files_below(sandbox.memory(), ".slot").size() +
           files_below(sandbox.memory(), spare_suffix).size();
  };
  std::uint64_t sequence = 0;
  const auto write_in_step = [&](int count) {
    for (; count > 0; --count, ++sequence) {
      ASSERT_NE(write(sequence), nullptr);
      pool->unborrow(sequence, /*on_lower_tier=*/true);
      pool->decide(shard(sequence), true);
    }
  };
  for (const bool is_granted : {false, true}) {
    pool.emplace(store, is_granted ? StagingOptions{.staging_size = 64 * mib} : StagingOptions{});
    for (int ahead = 0; ahead < 4; ++ahead, ++sequence) {
      ASSERT_NE(write(sequence), nullptr);
      pool->unborrow(sequence, /*on_lower_tier=*/false);
    }
    pool->decide(shard(sequence - 1), true);
    write_in_step(8);
    EXPECT_EQ(slots(), 4);
    write_in_step(40);
    EXPECT_EQ(slots(), is_granted ? 4 : 2);
  }
}

TEST_F(Pool, GivesUpAFailedWriteBeforeAGoodOne) {
  write(0);
  const SlotFile* failed = write(1);
  pool->unborrow(0, true);
  pool->unborrow(1, true);
  pool->decide(shard(0), true);
  pool->decide(shard(1), false);
  EXPECT_EQ(write(2), failed);
}

TEST_F(Pool, NeverOverwritesASlotThatIsBeingRead) {
  const SlotFile* first = write(0);
  write(1);
  pool->unborrow(0, true);
  const auto reader =
      SlotFile::open(store.tier(Role::staging).locate(shard_key(shard(0), ShardFile::slot)),
                     SlotFile::Use::reading);
  ASSERT_OK(reader);
  const SlotFile* third = write(2);
  EXPECT_NE(third, nullptr);
  EXPECT_NE(third, first);
}

TEST_F(Pool, LeavesBehindOnlyWhatIsNowhereElse) {
  write(0);
  write(1);
  pool->unborrow(0, true);
  pool->unborrow(1, false);
  pool.reset();
  reclaim_staging(store);
  EXPECT_THAT(files_below(sandbox.memory()), ::testing::ElementsAre(::testing::HasSubstr("-s1-")));
}

TEST_F(Pool, StaysWithinItsShareOfTheStagingSize) {
  pool.emplace(store, StagingOptions{.staging_size = 8 * mib, .ranks_on_node = 2});
  ASSERT_EQ(pool->acquire({"a"}, 64 * mib, {}), Action::create);
  EXPECT_TRUE(pool->extend(64 * mib, false).is(ErrorKind::no_space));
  EXPECT_EQ(pool->current()->size(), 4 * mib + mib / 4);
}

TEST_F(Pool, LeavesRoomForTheParityThatSharesItsMemory) {
  const auto room_beside = [&](Scheme parity) {
    const StagingOptions options{.staging_size = UINT64_MAX, .parity_beside = parity};
    return static_cast<double>(StagingMemory(store, options).room(0, 0));
  };
  EXPECT_NEAR(room_beside({1, 3}) / room_beside({}), 0.25, 0.15);
}

TEST_F(Pool, RefusesAStagingFolderThatIsALink) {
  std::filesystem::create_directory_symlink(sandbox.disk(), store.address().staging);
  EXPECT_TRUE(make_staging_folder(store).is(ErrorKind::denied));
}

}  // namespace
}  // namespace perdure
