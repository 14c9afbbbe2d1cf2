#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Restore : public StoreTest {
 protected:
  /// In version N, "step" is N and "cells" holds N cells of that value.
  static void save_versions(int count) {
    Checkpointer run{"run"};
    for (int version = 1; version <= count; ++version) {
      run.begin(version);
      run.add("step", version);
      run.add("cells", std::vector<int>(static_cast<std::size_t>(version), version));
      run.commit();
      run.wait();
    }
    run.close();
  }

  Checkpointer open_protected() {
    Checkpointer run{"run"};
    run.protect("step", step);
    run.protect("cells", cells);
    return run;
  }

  int step = -1;
  std::vector<int> cells{-1};
};

TEST_F(Restore, NoCheckpointLeavesTheBuffersUntouched) {
  EXPECT_EQ(open_protected().restore(), std::nullopt);
  save_versions(1);
  EXPECT_EQ(open_protected().restore(5), std::nullopt);
  EXPECT_EQ(step, -1);
  EXPECT_THAT(cells, ElementsAre(-1));
}

TEST_F(Restore, StoredRegionsThatAreNotProtectedAreIgnored) {
  save_versions(2);
  Checkpointer run{"run"};
  run.protect("step", step);
  EXPECT_EQ(run.restore(), 2);
  EXPECT_EQ(step, 2);
}

TEST_F(Restore, AMissingRegionIsAnErrorBeforeAnythingIsTouched) {
  save_versions(2);
  Checkpointer run = open_protected();
  double time = 0;
  run.protect("time", time);
  EXPECT_THAT([&] { run.restore(); },
              fails_with(PERDURE_ERROR_MISMATCH,
                         "version 2 of run: region \"time\" is protected, but was not stored"));
  EXPECT_EQ(step, -1);
  EXPECT_THAT(cells, ElementsAre(-1));
}

TEST_F(Restore, AMismatchNamesTheRegionAndBothShapes) {
  save(1, "box", std::vector<int>(6, 1), Shape{{2, 3}, {8, 3}, {4, 0}});
  Checkpointer run{"run"};
  const auto expect_mismatch = [&](const std::string& as) {
    const std::string stored = "region \"box\" is stored as int32[2, 3] at [4, 0] of [8, 3]";
    EXPECT_THAT([&] { run.restore(); },
                fails_with(PERDURE_ERROR_MISMATCH, stored + ", but protected " + as));
  };
  std::vector<int> box(6);
  std::vector<float> floats(6);
  run.protect("box", floats, {{2, 3}, {8, 3}, {4, 0}});
  expect_mismatch("as float32[2, 3]");
  run.protect("box", box, {{3, 2}, {8, 3}, {4, 0}});
  expect_mismatch("as int32[3, 2]");
  run.protect("box", box, {{2, 3}, {9, 3}, {4, 0}});
  expect_mismatch("as int32[2, 3] at [4, 0] of [9, 3]");
  run.protect("box", box, {{2, 3}, {8, 3}, {2, 0}});
  expect_mismatch("as int32[2, 3] at [2, 0] of [8, 3]");
  run.protect("box", box);
  expect_mismatch("as int32[6]");
  EXPECT_THAT(box, Each(0));
}

TEST_F(Restore, AContainerWithAShapeIsNotResized) {
  save_versions(2);
  Checkpointer run{"run"};
  run.protect("cells", cells, {{1}});
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "int32[2]"));
  EXPECT_THAT(cells, ElementsAre(-1));
}

TEST_F(Restore, AContainerOfOtherArraysIsNeitherResizedNorHeldAgainstTheVersion) {
  save(1, "points", std::vector<std::array<int, 3>>{{1, 2, 3}, {4, 5, 6}});
  Checkpointer run{"run"};
  std::vector<std::array<int, 2>> flat{{7, 8}};
  run.protect("points", flat);
  for (int tries = 0; tries < 4; ++tries) {
    EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "as int32[1, 2]"));
  }
  EXPECT_THAT(flat, ElementsAre(ElementsAre(7, 8)));
  std::vector<std::array<int, 3>> points;
  run.protect("points", points);
  EXPECT_EQ(run.restore(), 1);
  EXPECT_THAT(points, ElementsAre(ElementsAre(1, 2, 3), ElementsAre(4, 5, 6)));
}

TEST_F(Restore, ASelectiveRestoreFillsOnlyItsRegionsAndKeepsToItsVersion) {
  save_versions(3);
  Checkpointer run = open_protected();
  EXPECT_EQ(run.restore_only({"step"}, 2), 2);
  EXPECT_EQ(step, 2);
  EXPECT_THAT(cells, ElementsAre(-1));
  EXPECT_EQ(run.restore_only({"cells"}), 2);
  EXPECT_THAT(cells, ElementsAre(2, 2));
  EXPECT_THAT([&] { run.restore_only({"time"}); }, fails_with(PERDURE_ERROR_NOT_FOUND, "\"time\""));
}

TEST_F(Restore, ASelectedVersionIsInspectedAndThenRestored) {
  save_versions(3);
  Checkpointer run = open_protected();
  EXPECT_EQ(run.select(2), 2);
  const std::vector<Stored> regions = run.stored();
  ASSERT_EQ(regions.size(), 2U);
  EXPECT_EQ(regions[1].name, "cells");
  EXPECT_EQ(regions[1].kind, PERDURE_KIND_ARRAY);
  EXPECT_EQ(regions[1].element_size, 4U);
  EXPECT_EQ(regions[1].size_bytes, 8U);
  EXPECT_THAT(regions[1].shape.global(), testing::IsEmpty());
  EXPECT_EQ(step, -1);

  EXPECT_EQ(run.restore(), 2);
  EXPECT_EQ(run.restore(), 3);
}

TEST_F(Restore, AskingForTheNewestOverridesTheSelection) {
  save_versions(2);
  Checkpointer run = open_protected();
  run.select(1);
  EXPECT_EQ(run.restore(PERDURE_NEWEST), 2);
}

TEST_F(Restore, AFailedRestoreDoesNotSelectItsVersion) {
  save(1, "other", 0);
  save(2, "step", 2);
  Checkpointer run{"run"};
  run.protect("step", step);
  EXPECT_THROW(run.restore(1), Error);
  EXPECT_EQ(run.restore(), 2);
}

TEST_F(Restore, InspectingNeedsASelectionWhichACheckpointEnds) {
  save_versions(1);
  Checkpointer run = open_protected();
  const auto unselected = fails_with(PERDURE_ERROR_WRONG_STATE, "select");
  EXPECT_THAT([&] { run.stored(); }, unselected);
  run.select();
  run.checkpoint(2);
  EXPECT_THAT([&] { run.read<int>("step"); }, unselected);
  EXPECT_EQ(run.restore(), 2);
}

TEST_F(Restore, ReadFillsAnyBufferThatIsLargeEnough) {
  save_versions(2);
  Checkpointer run{"run"};
  run.select();
  std::array<int, 3> buffer{};
  run.read("cells", buffer.data(), sizeof buffer);
  EXPECT_THAT(buffer, ElementsAre(2, 2, 0));
  EXPECT_THAT([&] { run.read("cells", buffer.data(), 7); },
              fails_with(PERDURE_ERROR_MISMATCH, "has 8 bytes"));
  EXPECT_THAT([&] { run.read<float>("cells"); }, fails_with(PERDURE_ERROR_MISMATCH, "type"));
  EXPECT_THAT([&] { run.read<int>("time"); }, fails_with(PERDURE_ERROR_NOT_FOUND, "\"time\""));
}

}  // namespace
}  // namespace perdure::test
