#include <mpi.h>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

// main runs these before MPI_Init and across MPI_Finalize, which can each happen only once.

TEST(BeforeInit, OpeningSaysThatMpiIsNotInitialised) {
  EXPECT_THAT([] { Checkpointer run("run", MPI_COMM_WORLD); },
              fails_with(PERDURE_ERROR_WRONG_STATE, "MPI_Init"));
}

using AcrossFinalize = StoreTest;

TEST_F(AcrossFinalize, ACheckpointerFailsCleanlyAndIsSafeToDestroy) {
  Checkpointer run{"run", MPI_COMM_SELF};
  run.checkpoint(1);
  run.wait();
  MPI_Finalize();
  EXPECT_THAT([&] { run.restore(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("MPI_Finalize")));
  EXPECT_THAT([] { Checkpointer late("run", MPI_COMM_WORLD); },
              fails_with(PERDURE_ERROR_WRONG_STATE, "MPI_Finalize"));
}

int run_tests(const char* filter) {
  GTEST_FLAG_SET(filter, filter);
  return RUN_ALL_TESTS();
}

}  // namespace
}  // namespace perdure::test

int main(int argc, char** argv) {
  using perdure::test::run_tests;
  testing::InitGoogleMock(&argc, argv);
  int failed = run_tests("BeforeInit.*");
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  failed |= run_tests("-BeforeInit.*:AcrossFinalize.*");
  return failed | run_tests("AcrossFinalize.*");
}
