#include <veloc.h>

#include <veloc.hpp>

#include "world.hpp"

namespace perdure::drop_in_test {
namespace {

TEST(MpiFinalize, CompletesTheLastVersionAndLeavesFinalizeWithNothingToDo) {
  const int rank = world_rank();
  const Workspace place = shared_workspace();
  on_first_rank([&] { place.configure(place.both_tiers()); });
  const fs::path original = place.disk / ("state" + std::to_string(rank));

  veloc::client_t* const client = veloc::get_client(MPI_COMM_WORLD, place.settings_file());
  EXPECT_TRUE(client->checkpoint_begin("heat", 1));
  write_file(client->route_file(original), "last");
  EXPECT_TRUE(client->checkpoint_end(true));
  MPI_Finalize();

  EXPECT_REFUSED(VELOC_Checkpoint_wait(), "not initialized");
  EXPECT_DONE(VELOC_Finalize(1));
  EXPECT_REFUSED(VELOC_Init(MPI_COMM_WORLD, ""), "MPI_Finalize");
  // No barrier is left to wait at, so only the rank that cleans up looks at the files.
  if (rank != 0) return;
  for (int other = 0; other < 3; ++other) {
    EXPECT_EQ(read_file(place.disk / ("state" + std::to_string(other))), "last");
    EXPECT_EQ(shard_files(place.persistent(), 1, other).size(), 1U);
  }
  place.remove();
}

}  // namespace
}  // namespace perdure::drop_in_test
