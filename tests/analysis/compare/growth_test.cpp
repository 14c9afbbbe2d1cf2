#include "analysis/compare/growth.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace perdure::analysis {
namespace {

/// At versions 10, 20 and so on.
Growth growth_of(const std::vector<double>& sizes, bool are_bounds = false) {
  std::vector<GrowthPoint> points;
  for (const double size : sizes) {
    points.push_back({10 * (points.size() + 1), size, are_bounds && size > 0, 1e-8});
  }
  return judge_growth(points);
}

TEST(Growth, ChaosGrowsSteadilyFromRoundingUntilItLevelsOff) {
  std::vector<double> sizes{0, 0};
  for (int step = 0; step < 200; ++step) {
    sizes.push_back(std::min(1e-15 * std::pow(100, step), 5.0) * (step % 2 == 0 ? 1 : 0.6));
  }
  const Growth growth = growth_of(sizes);
  EXPECT_FALSE(growth.jump);
  EXPECT_EQ(growth.trend, Trend::exponential);
  EXPECT_NEAR(growth.versions_per_tenfold, 5, 0.2);
  EXPECT_EQ(growth.first_version, 30U);
  EXPECT_EQ(growth.last_version, 110U);
  EXPECT_TRUE(growth.levels_off);
}

TEST(Growth, UnevenStepsOfChaosAreNoJump) {
  const Growth growth = growth_of({4e-8, 9e-7, 2e-4, 6e-4});
  EXPECT_FALSE(growth.jump);
  EXPECT_EQ(growth.trend, Trend::exponential);
}

TEST(Growth, SlowGrowthDoesNotLevelOff) {
  std::vector<double> sizes{1e-9};
  while (sizes.size() < 100) sizes.push_back(1.1 * sizes.back());
  EXPECT_EQ(growth_of(sizes).trend, Trend::exponential);
  EXPECT_FALSE(growth_of(sizes).levels_off);
}

TEST(Growth, AStraightLineFromZeroIsLinearAtAnyScale) {
  for (const double unit : {1e-300, 1e-3, 1e305}) {
    const Growth growth = growth_of({0, unit, 2 * unit, 3 * unit, 4 * unit});
    EXPECT_FALSE(growth.jump) << unit;
    EXPECT_EQ(growth.trend, Trend::linear) << unit;
    EXPECT_NEAR(growth.per_version / unit, 0.1, 1e-9);
  }
}

TEST(Growth, AJumpHasItsVersionAndFactorAndTheTrendBesideIt) {
  const Growth growth = growth_of({1e-12, 2e-12, 4e-12, 4e-6, 8e-6, 1.6e-5, 3.2e-5});
  ASSERT_TRUE(growth.jump);
  EXPECT_EQ(growth.jump->version, 40U);
  EXPECT_NEAR(growth.jump->factor(), 1e6, 1);
  EXPECT_EQ(growth.trend, Trend::exponential);
  EXPECT_EQ(growth.first_version, 40U);
}

TEST(Growth, AFirstDifferenceIsAJumpOnlyAboveRounding) {
  EXPECT_FALSE(growth_of({0, 0, 1e-17, 1e-14, 1e-14}).jump);
  const Growth growth = growth_of({0, 0, 1e-3, 1e-3, 1e-3});
  ASSERT_TRUE(growth.jump);
  EXPECT_EQ(growth.jump->version, 30U);
  EXPECT_EQ(growth.jump->from, 0);
  EXPECT_EQ(growth.trend, Trend::flat);
}

TEST(Growth, ANanIsAJump) {
  const Growth growth = growth_of({1e-9, 1e-6, 1e-3, INFINITY, INFINITY});
  ASSERT_TRUE(growth.jump);
  EXPECT_EQ(growth.jump->version, 40U);
  EXPECT_EQ(growth.trend, Trend::exponential);
}

TEST(Growth, TheOtherTrends) {
  EXPECT_EQ(growth_of({0, 0}).trend, Trend::none);
  EXPECT_EQ(growth_of({1e-3, 2e-3, 1.1e-3, 1.5e-3}).trend, Trend::flat);
  EXPECT_EQ(growth_of({1e-3, 1e-4, 1e-5}).trend, Trend::shrinking);
  const Growth dips = growth_of({1e-3, 1e-3, 1e-3, 1e-7, 1e-3, 1e-3});
  EXPECT_EQ(dips.trend, Trend::uneven);
  EXPECT_FALSE(dips.jump);
}

TEST(Growth, TwoVersionsAreTooFew) {
  EXPECT_EQ(growth_of({}).trend, Trend::too_few);
  EXPECT_EQ(growth_of({1e-12, 1}).trend, Trend::too_few);
  EXPECT_FALSE(growth_of({1e-12, 1}).jump);
}

TEST(Growth, BoundsShowARoughTrendButNoJumpFromNothing) {
  const Growth growth = growth_of({0, 1, 1, 1, 1, 1, 2, 4, 8}, /*are_bounds=*/true);
  EXPECT_FALSE(growth.jump);
  EXPECT_EQ(growth.trend, Trend::exponential);
  EXPECT_TRUE(growth.is_rough);
  EXPECT_NEAR(growth.versions_per_tenfold, 10 / std::log10(2), 1e-6);
}

TEST(Growth, PointsAreMeasuredOrBoundedAndKnowTheirTypesRounding) {
  const RegionFindings measured{
      .name = "x", .type = "float32", .is_measured = true, .max_abs = 2, .max_rel = 1e-6};
  const SeriesFindings series{
      .versions = {{.version = 1, .regions = {{.name = "x", .max_abs_at_most = 0.5}}},
                   {.version = 2, .regions = {{.name = "x", .max_abs = 1}}},
                   {.version = 3, .regions = {{.name = "a"}}},
                   {.version = 4, .regions = {{.name = "a"}, measured}}}};
  const std::vector<GrowthPoint> points = growth_points(series, "x");
  ASSERT_EQ(points.size(), 2U);
  EXPECT_TRUE(points[0].is_bound);
  EXPECT_EQ(points[0].size, 0.5);
  EXPECT_EQ(points[1].version, 4U);
  EXPECT_GT(points[1].rounding, 2);
}

}  // namespace
}  // namespace perdure::analysis
