#include <numeric>

#include "gpu.hpp"
#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

using OnAGpu = SingleProcess;

TEST_F(OnAGpu, MemoryIsProtectedAsAnyOther) {
  std::vector<std::int32_t> values(300'000);
  std::iota(values.begin(), values.end(), 1);
  const test::gpu::Buffer grid(values);
  start();
  ASSERT_DONE(VELOC_Mem_protect(0, grid.data(), grid.size(), 4));
  ASSERT_DONE(VELOC_Checkpoint("heat", 1));
  grid.set(std::vector<std::int32_t>(values.size()));
  ASSERT_DONE(VELOC_Restart("heat", 1));
  EXPECT_TRUE(grid.get() == values);
}

}  // namespace
}  // namespace perdure::drop_in_test
