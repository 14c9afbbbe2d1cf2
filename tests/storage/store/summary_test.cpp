#include "storage/store/summary.hpp"

#include "handmade_store.hpp"

namespace perdure {
namespace {

using Summary = HandmadeStore;

TEST_F(Summary, CountsEachShardOnceHoweverManyTiersHaveIt) {
  const WriteId write = put_version(Role::persistent, write_of(1, 3));
  put_version(Role::scratch, write);
  const WriteSummary summary = summarise_write(store, entry_of(write));
  EXPECT_EQ(summary.bytes, 3 * shard_bytes);
  EXPECT_EQ(summary.stored_bytes, 3 * std::filesystem::file_size(path_of(Role::persistent, write)));
  EXPECT_EQ(summary.regions, 6U);
  EXPECT_EQ(summary.written, WallTime(std::chrono::hours(3)));
}

TEST_F(Summary, ADamagedManifestHidesOnlyItsOwnShard) {
  const WriteId write = put_version(Role::persistent, write_of(1, 2));
  std::filesystem::resize_file(path_of(Role::persistent, write, 0), 10);
  const WriteSummary summary = summarise_write(store, entry_of(write));
  EXPECT_EQ(summary.shards, 1U);
  EXPECT_EQ(summary.bytes, shard_bytes);
  ASSERT_EQ(summary.failures.size(), 1U);
  EXPECT_EQ(summary.failures[0].path, path_of(Role::persistent, write, 0));
}

TEST_F(Summary, TakesADamagedManifestFromAnotherTierAndStillReportsIt) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  put_version(Role::scratch, write);
  std::filesystem::resize_file(path_of(Role::persistent, write), 10);
  const WriteSummary summary = summarise_write(store, entry_of(write));
  EXPECT_EQ(summary.bytes, shard_bytes);
  EXPECT_EQ(summary.failures.size(), 1U);
}

}  // namespace
}  // namespace perdure
