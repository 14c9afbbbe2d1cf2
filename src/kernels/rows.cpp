#include "kernels/rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;

/// A sum is taken in this many parts whatever a vector holds, so that it rounds alike everywhere.
constexpr size_t sum_parts = 16;
using Tag = hn::CappedTag<float, sum_parts>;

/// Picked rows are scattered, so the processor can't guess the next.
template <class Float>
void prefetch_ahead(RowsAt<Float> rows, size_t row, size_t count, size_t width) {
  constexpr size_t rows_ahead = 8;
  constexpr size_t line = 64 / sizeof(float);
  if (rows.picks == nullptr || row + rows_ahead >= count) return;
  const float* const start = rows[row + rows_ahead];
  const size_t last = std::min(width, 8 * line) - 1;
  for (size_t at = 0; at < last; at += line) __builtin_prefetch(start + at);
  __builtin_prefetch(start + last);
}

/// to = base + factor * term
void add_scaled(float* to, const float* base, float factor, const float* term, size_t dim) {
  const Tag tag;
  const auto factors = hn::Set(tag, factor);
  size_t at = 0;
  for (; at + hn::Lanes(tag) <= dim; at += hn::Lanes(tag)) {
    const auto scaled = hn::Mul(factors, hn::LoadU(tag, term + at));
    hn::StoreU(hn::Add(hn::LoadU(tag, base + at), scaled), tag, to + at);
  }
  for (; at < dim; ++at) to[at] = base[at] + factor * term[at];
}

float mean_square(const float* values, size_t dim) {
  const Tag tag;
  std::array<float, sum_parts> parts{};
  size_t at = 0;
  for (; at + hn::Lanes(tag) <= dim; at += hn::Lanes(tag)) {
    const auto some = hn::LoadU(tag, values + at);
    float* const part = &parts[at % sum_parts];
    hn::StoreU(hn::Add(hn::LoadU(tag, part), hn::Mul(some, some)), tag, part);
  }
  for (; at < dim; ++at) parts[at % sum_parts] += values[at] * values[at];
  for (size_t half = sum_parts / 2; half > 0; half /= 2) {
    for (size_t part = 0; part < half; ++part) parts[part] += parts[part + half];
  }
  return parts[0] / static_cast<float>(dim);
}

}  // namespace

void copy_each(TargetRows to, SourceRows from, size_t count, size_t width) {
  const Tag tag;
  for (size_t row = 0; row < count; ++row) {
    prefetch_ahead(from, row, count, width);
    prefetch_ahead(to, row, count, width);
    const float* const source = from[row];
    float* const target = to[row];
    size_t at = 0;
    for (; at + hn::Lanes(tag) <= width; at += hn::Lanes(tag)) {
      hn::StoreU(hn::LoadU(tag, source + at), tag, target + at);
    }
    for (; at < width; ++at) target[at] = source[at];
  }
}

void pool_each(float* sums, SourceRows items, BagShape bags, size_t dim) {
  size_t item = 0;
  for (const size_t end : bags.ends) {
    std::fill_n(sums, dim, 0.0F);
    for (; item < end; ++item) {
      prefetch_ahead(items, item, bags.ends.back(), dim);
      add_scaled(sums, sums, bags.weights != nullptr ? bags.weights[item] : 1, items[item], dim);
    }
    sums += dim;
  }
}

void spread_each(TargetRows items, const float* of_bags, BagShape bags, size_t dim) {
  size_t item = 0;
  for (const size_t end : bags.ends) {
    for (; item < end; ++item) {
      prefetch_ahead(items, item, bags.ends.back(), dim);
      add_scaled(items[item], items[item], bags.weights != nullptr ? bags.weights[item] : 1,
                 of_bags, dim);
    }
    of_bags += dim;
  }
}

void descend_each(TargetRows rows, SourceRows old, size_t count, size_t dim, Descent descent) {
  for (size_t row = 0; row < count; ++row) {
    prefetch_ahead(old, row, count, dim + 1);
    float* const gradient = rows[row];
    float squares = old[row][dim];
    float rate = descent.rate;
    if (descent.is_adagrad) {
      squares += mean_square(gradient, dim);
      rate /= std::sqrt(squares) + descent.epsilon;
    }
    add_scaled(gradient, old[row], -rate, gradient, dim);
    gradient[dim] = squares;
  }
}

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

HWY_EXPORT(copy_each);
HWY_EXPORT(pool_each);
HWY_EXPORT(spread_each);
HWY_EXPORT(descend_each);

}  // namespace

void copy_rows(TargetRows to, SourceRows from, std::size_t count, std::size_t width) {
  HWY_DYNAMIC_DISPATCH(copy_each)(to, from, count, width);
}

void pool_rows(float* sums, SourceRows items, BagShape bags, std::size_t dim) {
  HWY_DYNAMIC_DISPATCH(pool_each)(sums, items, bags, dim);
}

void spread_rows(TargetRows items, const float* of_bags, BagShape bags, std::size_t dim) {
  HWY_DYNAMIC_DISPATCH(spread_each)(items, of_bags, bags, dim);
}

void descend_rows(TargetRows rows, SourceRows old, std::size_t count, std::size_t dim,
                  Descent descent) {
  HWY_DYNAMIC_DISPATCH(descend_each)(rows, old, count, dim, descent);
}

}  // namespace perdure
#endif
