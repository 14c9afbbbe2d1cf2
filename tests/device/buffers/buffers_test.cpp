#include <numeric>
#include <thread>

#include "gpu.hpp"
#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using Values = std::vector<std::int32_t>;

/// Several chunks and part of one, and enough for write tracking.
constexpr std::size_t cells = 700'001;

Values from(std::int32_t first, std::size_t count = cells) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class GpuBuffers : public StoreTest {
 protected:
  static Values stored(std::int64_t version = PERDURE_NEWEST) {
    Checkpointer run{"run"};
    run.select(version);
    return run.read<std::int32_t>("grid");
  }

  Checkpointer open(const Options& options = {}) const {
    Checkpointer run{"run", options};
    run.protect("grid", grid.data(), {{cells}});
    return run;
  }

  const gpu::Buffer grid{from(1)};
};

TEST_F(GpuBuffers, AreSavedAndRestoredBesideThoseOfTheHost) {
  Values host = from(-7, 1000);
  Checkpointer run = open();
  run.protect("host", host);
  run.checkpoint(1);
  grid.set(from(2));
  host.assign(1000, 0);
  EXPECT_EQ(run.restore(), 1);
  run.close();
  EXPECT_TRUE(grid.get() == from(1));
  EXPECT_EQ(host, from(-7, 1000));
  EXPECT_TRUE(stored() == from(1));
}

TEST_F(GpuBuffers, GoStraightIntoPinnedStagingEvenAsThatGrows) {
  if (!gpu::is_mock()) GTEST_SKIP() << "only the mock counts";
  const gpu::Buffer large(from(5, 9 * cells));
  const std::uint64_t before = gpu::pageable_bytes();
  Checkpointer run = open();
  for (int version = 1; version <= 6; ++version) {
    if (version == 4) run.protect("large", large.data(), {{large.size()}});
    run.checkpoint(version);
  }
  run.close();
  EXPECT_EQ(gpu::pageable_bytes(), before);
  EXPECT_EQ(gpu::leftovers(), 0U);
  EXPECT_TRUE(stored() == from(1));
}

TEST_F(GpuBuffers, AreCopiedAfterAllOfTheGpusWorkIfNoStreamIsNamed) {
  Checkpointer run = open();
  gpu::HeldStream stream;
  stream.fill(grid, 0xff);
  const std::jthread later([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    stream.release();
  });
  run.checkpoint(1);
  run.close();
  EXPECT_TRUE(stored() == Values(cells, -1));
}

TEST_F(GpuBuffers, AStartWaitsForNothingAndItsCopyComesAfterTheNamedStream) {
  Checkpointer run = open();
  gpu::HeldStream stream;
  run.set_stream(stream.handle());
  stream.fill(grid, 0xff);
  run.start(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  stream.release();
  run.fence();
  grid.set(from(9));
  run.close();
  EXPECT_TRUE(stored() == Values(cells, -1));
}

TEST_F(GpuBuffers, StreamThroughStagingThatIsTooSmall) {
  Checkpointer run = open(Options().set("staging_size", "1MiB"));
  run.checkpoint(1);
  run.close();
  EXPECT_TRUE(stored() == from(1));
}

TEST_F(GpuBuffers, AreNeverLeftToWriteTracking) {
  Checkpointer run = open(Options().set("write_tracking", "true"));
  for (int version = 1; version <= 5; ++version) {
    grid.set(from(version));
    run.checkpoint(version);
    run.wait();
  }
  run.close();
  EXPECT_TRUE(stored() == from(5));
}

TEST_F(GpuBuffers, TakeMarksAndHaveThemChecked) {
  Checkpointer run = open(Options().set("check_changes", "true"));
  run.expect_marks("grid");
  Values values = from(1);
  for (int version = 1; version <= 5; ++version) {
    values.front() = -version;
    run.mark_changed("grid", 0, 4);
    if (version == 5) values.back() = 0;
    grid.set(values);
    testing::internal::CaptureStderr();
    run.checkpoint(version);
    run.wait();
    EXPECT_EQ(testing::internal::GetCapturedStderr().find("neither marked") != std::string::npos,
              version == 5);
  }
  run.close();
  EXPECT_TRUE(stored() == values);
}

TEST_F(GpuBuffers, KeepTheirGhostsThroughARestoreOrARead) {
  const gpu::Buffer plate(from(0, 12));
  Checkpointer run{"run"};
  run.protect("plate", plate.data(), Shape({3, 4}, {1, 2}, {0, 0}).with_ghosts({1, 1}));
  run.checkpoint(1);
  const Values expected{-1, -1, -1, -1, -1, 5, 6, -1, -1, -1, -1, -1};
  plate.set(Values(12, -1));
  run.restore();
  EXPECT_EQ(plate.get(), expected);
  plate.set(Values(12, -1));
  run.select();
  run.read("plate", plate.data(), 48);
  EXPECT_EQ(plate.get(), expected);
}

TEST_F(GpuBuffers, AFailedCopyFailsItsCheckpointOrRestoreAndNoOther) {
  if (!gpu::is_mock()) GTEST_SKIP() << "only the mock fails on demand";
  Checkpointer run = open();
  run.checkpoint(1);
  grid.set(from(2));
  gpu::fail_copies(true);
  EXPECT_THAT([&] { run.checkpoint(2); }, fails_with(PERDURE_ERROR_IO, "CUDA error 719"));
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_IO, "CUDA error 719"));
  gpu::fail_copies(false);
  EXPECT_EQ(run.restore(), 1);
  EXPECT_TRUE(grid.get() == from(1));
}

}  // namespace
}  // namespace perdure::test
