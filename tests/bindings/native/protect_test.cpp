#include <span>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Protect : public StoreTest {
 protected:
  /// Checks that `object` is stored with this type and shape, and comes back as it was.
  template <class Object>
  void expect_round_trip(Object object, perdure_type type,
                         const std::vector<std::uint64_t>& shape) {
    const Object original = object;
    run.protect("object", object);
    run.checkpoint(1);
    object = Object{};
    run.select();
    const Stored stored = run.stored().at(0);
    EXPECT_EQ(stored.type, type);
    EXPECT_EQ(stored.shape.local(), shape);
    run.restore();
    EXPECT_TRUE(object == original);
  }

  Checkpointer run{"run"};
};

struct Particle {
  double mass = 0;
  std::int64_t kind = 0;
  bool operator==(const Particle&) const = default;
};

enum class Phase : std::int16_t { solid, liquid };

TEST_F(Protect, ScalarsKeepTheirTypes) {
  expect_round_trip(true, PERDURE_BOOL, {});
  expect_round_trip(std::int8_t{-1}, PERDURE_INT8, {});
  expect_round_trip(-2, PERDURE_INT32, {});
  expect_round_trip(3ULL, PERDURE_UINT64, {});
  expect_round_trip(0.5F, PERDURE_FLOAT32, {});
  expect_round_trip(std::complex<double>(1, 2), PERDURE_COMPLEX128, {});
  expect_round_trip(Phase::liquid, PERDURE_INT16, {});
  expect_round_trip(Particle{1.5, 2}, PERDURE_OPAQUE, {});
}

TEST_F(Protect, ContainersAreResizedAndNestedArraysBecomeDimensions) {
  expect_round_trip(std::string("a label too long to be held inline"), PERDURE_UINT8, {34});
  expect_round_trip(std::vector<Particle>{{1, 2}, {3, 4}}, PERDURE_OPAQUE, {2});
  expect_round_trip(std::array<int, 3>{1, 2, 3}, PERDURE_INT32, {3});
  expect_round_trip(std::vector<std::array<double, 3>>{{1, 2, 3}, {4, 5, 6}}, PERDURE_FLOAT64,
                    {2, 3});
  expect_round_trip(std::vector<float>{}, PERDURE_FLOAT32, {0});
}

TEST_F(Protect, CArraysSpansAndPointersDescribeTheSameArray) {
  int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
  run.protect("table", table);
  run.checkpoint(1);

  std::vector<int> by_span(6);
  run.protect("table", std::span(by_span), {{2, 3}});
  run.restore();
  EXPECT_THAT(by_span, ElementsAre(1, 2, 3, 4, 5, 6));

  std::vector<int> by_pointer(6);
  run.protect("table", by_pointer.data(), {{2, 3}});
  run.restore();
  EXPECT_EQ(by_pointer, by_span);
}

TEST_F(Protect, AContainerIsFollowedThroughSwapsAndGrowth) {
  std::vector<int> grid{1};
  std::vector<int> next{2, 3};
  run.protect("grid", grid);
  std::swap(grid, next);
  grid.push_back(4);
  run.checkpoint(1);
  grid.assign(100, 0);
  run.restore();
  EXPECT_THAT(grid, ElementsAre(2, 3, 4));
  EXPECT_THAT(next, ElementsAre(1));
}

TEST_F(Protect, ExtentsMayBeOfAnyIntegerType) {
  std::vector<float> box(6);
  int rows = 2;
  std::size_t cols = 3;
  long whole = 10;
  run.protect("box", box, {{rows, cols}, {whole, cols}, {whole - rows, 0}});
  run.checkpoint(1);
  run.select();
  const Shape shape = run.stored().at(0).shape;
  EXPECT_THAT(shape.local(), ElementsAre(2, 3));
  EXPECT_THAT(shape.global(), ElementsAre(10, 3));
  EXPECT_THAT(shape.offset(), ElementsAre(8, 0));
}

TEST_F(Protect, RefusesShapesThatDontDescribeTheObject) {
  std::vector<float> box(6);
  const auto invalid = [](const char* text) {
    return fails_with(PERDURE_ERROR_INVALID_ARGUMENT, text);
  };
  EXPECT_THAT([&] { run.protect("box", box, {{-2, -3}}); }, invalid("negative"));
  EXPECT_THAT([&] { run.protect("box", box, {{6}, {9}, {-1}}); }, invalid("negative"));
  EXPECT_THAT([&] { run.protect("box", box, {{2, 2}}); }, invalid("has 24 bytes"));
  EXPECT_THAT([&] { run.protect("box", box, {{6}, {9}, {4}}); }, invalid("global extent of 9"));
  EXPECT_THAT([&] { run.protect("box", box, {{2, 3}, {9}, {0}}); }, invalid("dimensions"));
  EXPECT_THAT(
      [&] {
        run.protect("box", box.data(), {{1LL << 40, 1LL << 40}});
      },
      invalid("overflows"));
}

TEST_F(Protect, AContainerThatOutgrewItsShapeFailsOnlyThatCheckpoint) {
  std::vector<int> grid(4);
  run.protect("grid", grid, {{2, 2}});
  grid.resize(5);
  EXPECT_THAT([&] { run.checkpoint(1); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "\"grid\""));
  EXPECT_THAT([&] { run.start(2); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "\"grid\""));
  EXPECT_EQ(run.select(), std::nullopt);
  grid.resize(4);
  run.checkpoint(3);
  EXPECT_EQ(run.select(), 3);
}

TEST_F(Protect, ARegionsNameIsAnyTextButNotEmptyOrWithANull) {
  int step = 5;
  run.protect("../layer 1/größe", step);
  EXPECT_THAT([&] { run.protect("", step); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT));
  EXPECT_THAT([&] { run.protect(std::string("a\0b", 3), step); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT));
  run.checkpoint(1);
  run.select();
  EXPECT_THAT(run.read<int>("../layer 1/größe"), ElementsAre(5));
}

TEST_F(Protect, AFailedReplacementKeepsTheOldRegion) {
  int step = 5;
  run.protect("step", step);
  EXPECT_THROW(run.protect("step", step, {{2}}), Error);
  run.checkpoint(1);
  run.select();
  EXPECT_THAT(run.read<int>("step"), ElementsAre(5));
}

TEST_F(Protect, AnUnprotectedRegionIsLeftOut) {
  int step = 0;
  run.protect("step", step);
  run.unprotect("step");
  EXPECT_THAT([&] { run.unprotect("step"); }, fails_with(PERDURE_ERROR_NOT_FOUND, "\"step\""));
  run.checkpoint(1);
  run.select();
  EXPECT_THAT(run.stored(), IsEmpty());
}

TEST_F(Protect, TenThousandRegionsComeBack) {
  std::vector<std::vector<int>> blocks(10'000);
  for (int index = 0; auto& block : blocks) {
    block.assign(static_cast<std::size_t>(index % 7), index);
    run.protect("block" + std::to_string(index++), block);
  }
  const auto original = blocks;
  run.start(1);
  run.fence();
  for (auto& block : blocks) block.clear();
  run.restore();
  EXPECT_EQ(blocks, original);
}

TEST_F(Protect, RefusesGhostsAndDistributionsThatARegionCannotHave) {
  Checkpointer run{"run"};
  std::vector<int> four(4);
  const auto expect_refusal = [&](const Shape& shape, Distribution distribution, const char* why) {
    EXPECT_THAT([&] { run.protect("four", four, shape, distribution); },
                fails_with(PERDURE_ERROR_INVALID_ARGUMENT, why));
  };
  const Shape box({4}, {4}, {0});
  expect_refusal(Shape(Extents{4}).with_ghosts({1}), Distribution::per_rank, "only a box");
  expect_refusal(box.with_ghosts({3}), Distribution::per_rank, "don't fit in its extent of 4");
  expect_refusal(box.with_ghosts({-1}), Distribution::per_rank, "negative");
  expect_refusal(box, Distribution::replicated, "can't be a box");
  expect_refusal(box, Distribution::list, "no global shape");
  expect_refusal(box, static_cast<Distribution>(9), "9 is not a distribution");
  EXPECT_THAT([&] { run.protect("one", four[0], Distribution::list); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "at least one dimension"));
  run.protect("four", four);
  EXPECT_THAT([&] { run.choose_range("four", 0, 1); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "isn't protected as a list"));
}

}  // namespace
}  // namespace perdure::test
