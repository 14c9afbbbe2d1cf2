#include "checkpoint/staging/leftovers.hpp"

#include "storage/store/handmade_store.hpp"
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

}  // namespace
}  // namespace perdure
