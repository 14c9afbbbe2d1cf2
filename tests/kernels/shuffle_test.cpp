#include "kernels/shuffle.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace perdure {
namespace {

using Bytes = std::vector<std::byte>;

Bytes shuffled_one_by_one(const Bytes& plain, std::size_t width) {
  Bytes result = plain;
  const std::size_t count = plain.size() / width;
  for (std::size_t at = 0; at < count * width; ++at) {
    result[at % width * count + at / width] = plain[at];
  }
  return result;
}

/// Runs once for each instruction set that this machine has.
class ShuffleWith : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(EachTarget, ShuffleWith,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(ShuffleWith, GroupsBytesByTheirPlaceAndPutsThemBack) {
  std::mt19937 generator(1);
  for (const std::size_t width : {1, 2, 3, 4, 8, 12, 16, 32, 255}) {
    for (const std::size_t count : {0, 1, 15, 16, 17, 63, 64, 65, 511, 512, 513, 1100}) {
      Bytes plain(count * width + generator() % width);
      std::ranges::generate(plain, [&] { return static_cast<std::byte>(generator()); });
      // The byte on each side makes the range unaligned, and must stay as it is.
      Bytes shuffled(plain.size() + 2);
      shuffle_bytes(shuffled.data() + 1, plain, width);
      Bytes expected = shuffled_one_by_one(plain, width);
      expected.insert(expected.begin(), std::byte{0});
      expected.push_back(std::byte{0});
      ASSERT_TRUE(shuffled == expected) << count << " of width " << width;

      Bytes restored(plain.size());
      unshuffle_bytes(restored.data(), std::span(shuffled).subspan(1, plain.size()), width);
      ASSERT_TRUE(restored == plain) << count << " of width " << width;
    }
  }
}

}  // namespace
}  // namespace perdure
