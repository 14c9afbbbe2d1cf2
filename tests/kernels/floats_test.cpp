#include "kernels/floats.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "kernels/bins.hpp"

namespace perdure {
namespace {

/// Runs once for each instruction set that this machine has.
class FloatsWith : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  std::mt19937_64 random{1};
};

INSTANTIATE_TEST_SUITE_P(EachTarget, FloatsWith,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(FloatsWith, WidensEveryHalf) {
  std::vector<std::uint16_t> halves(65536);
  for (std::size_t bits = 0; bits < halves.size(); ++bits) halves[bits] = bits;
  std::vector<double> wide(halves.size());
  widen_floats(wide.data(), std::as_bytes(std::span(halves)).data(), FloatWidth::half, wide.size());
  for (const std::uint16_t half : halves) {
    const int exponent = half >> 10 & 31;
    const int fraction = half & 1023;
    double expected =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) expected = fraction == 0 ? INFINITY : NAN;
    if (half >> 15 == 1) expected = -expected;
    ASSERT_TRUE(wide[half] == expected || (std::isnan(wide[half]) && std::isnan(expected))) << half;
  }
}

TEST_P(FloatsWith, FindsTheOneValueThatDiffersAtAnyPlace) {
  for (const double odd : {1.5, double{NAN}, double{INFINITY}}) {
    for (std::size_t place = 0; place < 21; ++place) {
      const std::vector<double> a(21, 1);
      std::vector<double> b(21, 1.25);
      b[place] = odd;
      std::vector<std::uint8_t> flags(21, 9);
      const Spread spread =
          compare_doubles(std::as_bytes(std::span(a)).data(), std::as_bytes(std::span(b)).data(),
                          a.size(), 0.25, 0, flags.data());
      std::vector<std::uint8_t> expected(21);
      expected[place] = 1;
      ASSERT_EQ(flags, expected);
      ASSERT_EQ(spread.differing, 1U);
      ASSERT_EQ(spread.max_abs, odd == 1.5 ? 0.5 : INFINITY);
      ASSERT_EQ(spread.max_rel, odd == 1.5 ? 0.5 / 1.5 : INFINITY);
    }
  }
}

TEST_P(FloatsWith, HashesBinsAsTheFormatSays) {
  for (const std::size_t count : {1, 7, 100, 512}) {
    const std::size_t place = random() % (bin_block - count + 1);
    std::vector<double> values;
    std::vector<std::uint8_t> expected;
    WideSum sum = 0;
    while (values.size() < count) {
      // The largest bins are those that could overflow a lane.
      const std::uint64_t bin =
          (std::uint64_t{1} << 52) - 1 - (random() >> (count == 512 ? 60 : 12));
      sum += WideSum{bin} * bin_weight(place + values.size());
      values.push_back((static_cast<double>(bin) - 0x1p51) / 8);
      expected.push_back(static_cast<std::uint8_t>(bin));
    }
    std::vector<std::uint8_t> residues(count);
    const auto binned = bin_doubles(values.data(), count, place, 8, residues.data());
    ASSERT_TRUE(binned && !binned->has_negative_zero);
    EXPECT_EQ(binned->sum, static_cast<std::uint64_t>(sum % bin_prime));
    EXPECT_EQ(residues, expected);

    values[count / 2] = -0.0;
    EXPECT_TRUE(
        bin_doubles(values.data(), count, place, 8, residues.data()).value().has_negative_zero);
    for (const double unfit : {0x1p48, -0x1.0001p48, -0x1p60, 1e305, double{NAN}}) {
      values[count / 2] = unfit;
      EXPECT_FALSE(bin_doubles(values.data(), count, place, 8, residues.data())) << unfit;
    }
  }
}

TEST_P(FloatsWith, ResiduesGiveTheStepsThatExplainTwoSums) {
  constexpr std::size_t count = 333;
  std::array<std::vector<double>, 2> values;
  std::vector<std::int8_t> expected;
  while (expected.size() < count) {
    expected.push_back(static_cast<std::int8_t>(static_cast<int>(random() % 16) - 7));
    values[1].push_back(static_cast<double>(random() % 1000) - 500);
    values[0].push_back(values[1].back() + expected.back());
  }
  std::array<std::vector<std::uint8_t>, 2> residues;
  std::array<std::uint64_t, 2> sums{};
  for (std::size_t side = 0; side < 2; ++side) {
    residues[side].resize(count);
    sums[side] = bin_doubles(values[side].data(), count, 5, 1, residues[side].data()).value().sum;
    std::vector<std::byte> packed((count + 1) / 2);
    pack_residues(packed.data(), residues[side].data(), count);
    unpack_residues(residues[side].data(), packed.data(), count);
  }
  std::vector<std::int8_t> steps(count);
  EXPECT_EQ(subtract_residues(steps.data(), residues[0].data(), residues[1].data(), count), 8);
  EXPECT_EQ(steps, expected);
  EXPECT_EQ((sums[1] + weigh_steps(steps.data(), count, 5)) % bin_prime, sums[0]);
}

}  // namespace
}  // namespace perdure
