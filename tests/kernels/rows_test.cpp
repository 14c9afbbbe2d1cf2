#include "kernels/rows.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>
#include <vector>

namespace perdure {
namespace {

/// What the kernels leave of four rows, and then the sums of three bags.
std::vector<float> train_rows(std::vector<float> table, std::size_t dim, Descent descent) {
  const std::vector<std::int64_t> picks{3, 0, 3, 1, 2, 2, 0, 1, 3, 3, 1};
  const std::vector<std::uint32_t> ends{2, 2, 11};
  const std::vector<float> weights{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0.1F};
  const BagShape bags{ends, weights.data()};
  std::vector<float> sums(3 * dim, -1);
  pool_rows(sums.data(), {table.data(), dim + 1, picks.data()}, bags, dim);
  std::vector<float> rows(4 * (dim + 2));
  spread_rows({rows.data(), dim + 2, picks.data()}, sums.data(), bags, dim);
  descend_rows({rows.data(), dim + 2}, {table.data(), dim + 1}, 4, dim, descent);
  copy_rows({table.data(), dim + 1}, {rows.data(), dim + 2}, 4, dim + 1);
  table.insert(table.end(), sums.begin(), sums.end());
  return table;
}

TEST(Rows, ArePooledAndUpdatedAsTheFormulasSay) {
  const std::vector<float> table{1, 0, 10, 0, 100, 0, 1000, 16};
  const float first = 1 * 1000 + 2 * 1;
  const float last = (3 + 9 + 10) * 1000 + (4 + 8 + 0.1F) * 10 + (5 + 6) * 100 + 7 * 1;
  const float gradient = 1 * first + (3 + 9 + 10) * last;
  const std::vector<float> sgd = train_rows(table, 1, {0.5F});
  EXPECT_EQ(std::vector(sgd.begin() + 8, sgd.end()), (std::vector{first, 0.0F, last}));
  EXPECT_FLOAT_EQ(sgd[6], 1000 - 0.5F * gradient);
  EXPECT_EQ(sgd[7], 16);
  const std::vector<float> adagrad = train_rows(table, 1, {0.5F, true, 1000});
  EXPECT_FLOAT_EQ(adagrad[7], 16 + gradient * gradient);
  EXPECT_FLOAT_EQ(adagrad[6], 1000 - 0.5F * gradient / (std::sqrt(adagrad[7]) + 1000));
}

TEST(Rows, HaveTheSameBitsWithEveryInstructionSet) {
  std::mt19937 generator(1);
  for (const std::size_t dim : {1, 3, 8, 15, 16, 17, 29, 64, 135}) {
    std::vector<float> table(4 * (dim + 1));
    for (float& value : table) value = std::uniform_real_distribution<float>()(generator);
    const std::vector<float> usual = train_rows(table, dim, {0.3F, true, 1e-8F});
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      EXPECT_EQ(train_rows(table, dim, {0.3F, true, 1e-8F}), usual) << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace
}  // namespace perdure
