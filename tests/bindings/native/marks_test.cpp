#include <thread>
#include <vector>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

constexpr std::size_t per_chunk = (1 << 20) / sizeof(double);

/// With one slot, which the second checkpoint reuses.
class MarkedTest : public StoreTest {
 protected:
  MarkedTest() {
    run.protect("grid", grid);
    run.expect_marks("grid");
    run.checkpoint(0);
  }

  /// Takes a checkpoint and reads it back. Reading is a restore, so the next is a full copy.
  std::vector<double> saved() {
    run.checkpoint(++version);
    run.select();
    return run.read<double>("grid");
  }

  std::vector<double> grid = std::vector<double>(4 * per_chunk, 1.0);
  Checkpointer run{"run", Options().set("mode", "sync")};
  std::int64_t version = 0;
};

TEST_F(MarkedTest, MarkedChangesAreSavedAndOthersAreNotCopied) {
  grid[5] = grid[per_chunk + 5] = grid[3 * per_chunk] = 2;
  run.mark_changed("grid", 5 * sizeof(double), sizeof(double));
  run.mark_changed("grid", grid, 3 * per_chunk, 1);
  const std::vector<double> stored = saved();
  EXPECT_EQ(stored[5], 2);
  EXPECT_EQ(stored[3 * per_chunk], 2);
  EXPECT_EQ(stored[per_chunk + 5], 1);
}

TEST_F(MarkedTest, SeveralThreadsMayMarkAtOnce) {
  std::vector<std::jthread> threads;
  for (std::size_t first = 0; first < 4; ++first) {
    threads.emplace_back([this, first] {
      for (std::size_t index = first; index < grid.size(); index += 4000) {
        grid[index] = 3;
        run.mark_changed("grid", grid, index, 1);
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(saved() == grid);
}

TEST_F(MarkedTest, ASwappedContainerNeedsNoMarks) {
  std::vector<double> next(grid.size(), 4.0);
  std::swap(grid, next);
  run.checkpoint(++version);
  next[0] = 5;
  std::swap(grid, next);
  EXPECT_TRUE(saved() == grid);
}

TEST_F(MarkedTest, AContainerMayBeMarkedWhereItHasGrown) {
  grid.resize(6 * per_chunk, 6.0);
  run.mark_changed("grid", grid, 5 * per_chunk, 1);
  EXPECT_TRUE(saved() == grid);
}

TEST_F(MarkedTest, ProtectingAgainNeedsNoMarksAndStillExpectsThem) {
  grid[0] = 7;
  run.protect("grid", grid);
  run.mark_changed("grid", grid, per_chunk, 1);
  EXPECT_TRUE(saved() == grid);
}

TEST_F(MarkedTest, ARestoreNeedsNoMarks) {
  grid[0] = 8;
  run.mark_changed("grid", grid, 0, 1);
  run.checkpoint(++version);
  run.restore(0);
  EXPECT_EQ(saved()[0], 1);
}

TEST_F(MarkedTest, MarksOutliveAnAbortedCheckpoint) {
  grid[0] = 9;
  run.mark_changed("grid", grid, 0, 1);
  run.begin(1);
  run.add("grid");
  run.abort();
  EXPECT_TRUE(saved() == grid);
}

TEST_F(MarkedTest, MistakesGetClearErrors) {
  double fixed[10] = {};
  run.protect("fixed", fixed);
  run.protect_serialized(
      "text", [](std::ostream&) {}, [](std::istream&) {});
  EXPECT_THAT([&] { run.expect_marks("gird"); },
              fails_with(PERDURE_ERROR_NOT_FOUND, "\"gird\" is not protected"));
  EXPECT_THAT([&] { run.expect_marks("text"); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "only an array"));
  EXPECT_THAT([&] { run.mark_changed("fixed", 0, 1); },
              fails_with(PERDURE_ERROR_WRONG_STATE, "call expect_marks"));
  run.expect_marks("fixed");
  run.mark_changed("fixed", 80, 0);
  EXPECT_THAT([&] { run.mark_changed("fixed", 8, SIZE_MAX); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "which has 80 bytes"));
  EXPECT_THAT([&] { run.mark_changed("fixed", fixed, 9, 2); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "2 items from item 9"));
  EXPECT_EQ(perdure_mark_changed(nullptr, "fixed", 0, 1), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(perdure_mark_changed(run.handle(), nullptr, 0, 1), PERDURE_ERROR_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace perdure::test
