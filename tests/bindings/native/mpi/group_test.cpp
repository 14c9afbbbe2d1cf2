#include <gmock/gmock.h>

#include <array>

#include "mpi/mpi_group.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;

class MpiCallbacks : public testing::Test {
 protected:
  void TearDown() override { group.release(group.context); }

  void* start(std::array<std::uint64_t, 2> values, perdure_reduce operation) const {
    void* request = nullptr;
    EXPECT_STREQ(group.start_reduce(group.context, values.data(), 2, operation, &request), nullptr);
    return request;
  }

  std::array<std::uint64_t, 2> finish(void* request) const {
    std::array<std::uint64_t, 2> results{};
    int finished = 0;
    EXPECT_STREQ(group.poll_reduce(group.context, request, 1, results.data(), &finished), nullptr);
    EXPECT_EQ(finished, 1);
    group.release_reduce(group.context, request);
    return results;
  }

  perdure_group group = *make_mpi_group(MPI_COMM_WORLD);
};

TEST_F(MpiCallbacks, ReductionsAreUnsignedAndMayOverlap) {
  const std::uint64_t rank = group.rank;
  void* const minimum = start({rank == 1 ? 5 : UINT64_MAX, ~rank}, PERDURE_REDUCE_MINIMUM);
  void* const common = start({~(std::uint64_t{1} << rank), 6}, PERDURE_REDUCE_BITWISE_AND);
  EXPECT_THAT(finish(common), ElementsAre(UINT64_MAX << group.size, 6));
  EXPECT_THAT(finish(minimum), ElementsAre(5, ~std::uint64_t{group.size - 1}));
}

TEST_F(MpiCallbacks, ReleasingAnUnfinishedReductionDoesNotWait) {
  if (group.rank == 0) group.release_reduce(group.context, start({1, 1}, PERDURE_REDUCE_MINIMUM));
  MPI_Barrier(MPI_COMM_WORLD);
  void* const late = group.rank != 0 ? start({2, 2}, PERDURE_REDUCE_MINIMUM) : nullptr;
  if (late != nullptr) {
    EXPECT_THAT(finish(late), ElementsAre(1, 1));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_F(MpiCallbacks, ABroadcastComesFromItsRoot) {
  std::uint32_t value = group.rank;
  EXPECT_STREQ(group.broadcast(group.context, &value, sizeof value, 1), nullptr);
  EXPECT_EQ(value, 1U);
}

TEST_F(MpiCallbacks, NeighboursAreTheRanksWithTheSameKey) {
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  const std::uint32_t parity = group.rank % 2;
  EXPECT_STREQ(group.neighbours(group.context, std::uint64_t{parity} << 40, &rank, &size), nullptr);
  EXPECT_EQ(rank, group.rank / 2);
  EXPECT_EQ(size, (group.size + 1 - parity) / 2);
}

}  // namespace
}  // namespace perdure
