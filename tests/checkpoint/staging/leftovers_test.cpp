#include "checkpoint/staging/leftovers.hpp"

#include "storage/store/handmade_store.hpp"
#include "storage/store/print_taking.hpp"
#include "storage/store/standing.hpp"

namespace perdure {
namespace {

/// A node, other than rank 0's, of a job so large that it spares the persistent tier its listings.
class LeftoversOfALargeJob : public HandmadeStore {
 protected:
  static constexpr std::uint32_t ranks = 65;

  LeftoversOfALargeJob() {
    put_slot(older);
    put_slot(newest);
    put_version(Role::persistent, newest);
  }

  void adopt() const {
    StoreAddress address = store.address();
    address.ranks = ranks;
    address.node_ranks = {1};
    must(adopt_leftovers(Store(std::move(address)), {series}));
  }

  const WriteId older = write_of(1, ranks);
  const WriteId newest = write_of(2, ranks);
};

TEST_F(LeftoversOfALargeJob, GoOnceALaterVersionIsDurable) {
  adopt();
  EXPECT_FALSE(std::filesystem::exists(path_of(Role::staging, older)));
  EXPECT_FALSE(std::filesystem::exists(path_of(Role::persistent, older)));
}

TEST_F(LeftoversOfALargeJob, AreFlushedIfThatVersionIsRejected) {
  must(put_standing(store.tier(Role::persistent), series, newest, Standing{}.rejected(), ""));
  adopt();
  EXPECT_TRUE(std::filesystem::exists(path_of(Role::persistent, older)));
}

/// A dead job's shard, whose slot is damaged and which had got as far as scratch.
class DamagedLeftover : public HandmadeStore {
 protected:
  DamagedLeftover() {
    attributes.emplace(attribute::fingerprint_atol, "0");
    put_slot(write);
    put_pack(Role::scratch, write);
    damage_chunk(Role::staging, write, 1);
  }

  const WriteId write = write_of(1);
};

TEST_F(DamagedLeftover, IsFlushedFromASlowerCopyThatIsSound) {
  must(adopt_leftovers(store, {series}));
  const auto flushed = must(ShardCopy::open(store, Role::persistent, {series, write}));
  Bytes buffer;
  for (std::size_t index = 0; index < chunks; ++index) must(flushed->read_chunk(index, buffer));
  EXPECT_GT(reclaim_staging(store), 0U);
}

TEST_F(DamagedLeftover, GetsItsFingerprintsFromASlowerCopyThatIsSound) {
  must(make_up_prints(store, Role::staging, {series, write}));
  EXPECT_THAT(ranks_without_prints(store, series, write, {0}), testing::IsEmpty());
}

TEST_F(DamagedLeftover, StaysWhereItIsIfNoCopyIsSound) {
  damage_chunk(Role::scratch, write, 1);
  EXPECT_TRUE(adopt_leftovers(store, {series}).is(ErrorKind::damaged));
  std::filesystem::remove(path_of(Role::scratch, write));
  EXPECT_TRUE(adopt_leftovers(store, {series}).is(ErrorKind::damaged));
  EXPECT_EQ(reclaim_staging(store), 0U);
  EXPECT_FALSE(std::filesystem::exists(path_of(Role::persistent, write)));
}

}  // namespace
}  // namespace perdure
