#include "memory/advisor/regression.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace perdure::advisor {
namespace {

/// Each row of XᵀX, with its element of Xᵀy at the end. A slight pull of each weight towards
/// `prior` keeps them solvable when columns are constant or alike.
std::vector<Row> normal_equations(const std::vector<Row>& rows, const Row& targets, double prior,
                                  double pull) {
  const std::size_t width = rows.front().size();
  std::vector<Row> equations(width, Row(width + 1));
  for (std::size_t i = 0; i < width; ++i) {
    for (std::size_t n = 0; n < rows.size(); ++n) {
      for (std::size_t j = 0; j < width; ++j) equations[i][j] += rows[n][i] * rows[n][j];
      equations[i][width] += rows[n][i] * targets[n];
    }
    equations[i][i] += pull;
    equations[i][width] += pull * prior;
  }
  return equations;
}

}  // namespace

Row fit_linear(const std::vector<Row>& rows, const Row& targets) {
  std::vector<Row> widened = rows;
  for (Row& row : widened) row.push_back(1);
  std::vector<Row> equations = normal_equations(widened, targets, 0, 1e-6);
  const std::size_t width = equations.size();
  // The matrix is positive definite, so elimination needs no pivoting.
  for (std::size_t pivot = 0; pivot < width; ++pivot) {
    for (std::size_t i = 0; i < width; ++i) {
      if (i == pivot) continue;
      const double factor = equations[i][pivot] / equations[pivot][pivot];
      for (std::size_t j = pivot; j <= width; ++j) equations[i][j] -= factor * equations[pivot][j];
    }
  }
  Row weights(width);
  for (std::size_t i = 0; i < width; ++i) weights[i] = equations[i][width] / equations[i][i];
  return weights;
}

double apply_linear(const Row& weights, const Row& row) {
  return std::inner_product(row.begin(), row.end(), weights.begin(), weights.back());
}

Row fit_costs(const std::vector<Row>& rows, const Row& targets) {
  constexpr int sweeps = 2000;
  const std::vector<Row> equations = normal_equations(rows, targets, 1, 1e-3);
  Row weights(equations.size(), 1);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const Row& equation = equations[i];
      const double reached =
          std::inner_product(weights.begin(), weights.end(), equation.begin(), 0.0);
      weights[i] = std::max(0.0, weights[i] + (equation.back() - reached) / equation[i]);
    }
  }
  return weights;
}

double r_squared(const Row& measured, const Row& predicted) {
  const double mean =
      std::accumulate(measured.begin(), measured.end(), 0.0) / static_cast<double>(measured.size());
  double variance = 0;
  double left = 0;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    variance += std::pow(measured[i] - mean, 2);
    left += std::pow(measured[i] - predicted[i], 2);
  }
  return variance > 0 ? 1 - left / variance : 0;
}

double quantile(Row values, double part) {
  std::ranges::sort(values);
  const auto rank = static_cast<std::size_t>(std::ceil(part * static_cast<double>(values.size())));
  return values[std::clamp<std::size_t>(rank, 1, values.size()) - 1];
}

}  // namespace perdure::advisor
