#include "kernels/floats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/floats.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE T element(const std::byte* array, std::size_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

/// With its exponent and fraction in a float's, a half is off by a fixed factor, even if denormal.
HWY_INLINE float half_to_float(std::uint32_t half) {
  const std::uint32_t magnitude = (half & 0x7fff) << 13;
  const auto scaled = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  const std::uint32_t not_finite = magnitude >= (0x7c00 << 13) ? 0x7f800000 : 0;
  return std::bit_cast<float>(scaled | not_finite | (half & 0x8000) << 16);
}

}  // namespace

void widen_all(double* HWY_RESTRICT to, const std::byte* HWY_RESTRICT from, FloatWidth width,
               std::size_t count) {
  if (width == FloatWidth::single) {
    for (std::size_t at = 0; at < count; ++at) to[at] = element<float>(from, at);
  } else if (width == FloatWidth::brain) {
    for (std::size_t at = 0; at < count; ++at) {
      to[at] = std::bit_cast<float>(std::uint32_t{element<std::uint16_t>(from, at)} << 16);
    }
  } else {
    for (std::size_t at = 0; at < count; ++at) {
      to[at] = half_to_float(element<std::uint16_t>(from, at));
    }
  }
}

/// Takes whole vectors, and returns how many values it took: none, if a distance isn't finite.
std::size_t compare_finite(const std::byte* a, const std::byte* b, std::size_t count, double atol,
                           double rtol, std::uint8_t* flags, Spread& spread) {
  const hn::ScalableTag<double> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const hn::Rebind<std::uint8_t, decltype(tag)> small;
  const std::size_t lanes = hn::Lanes(tag);
  const auto zero = hn::Zero(tag);
  auto max_abs = zero;
  auto max_rel = zero;
  auto not_finite = zero;
  auto differing = hn::Zero(words);
  std::size_t done = 0;
  for (; count - done >= lanes; done += lanes) {
    const auto x = hn::LoadU(tag, reinterpret_cast<const double*>(a) + done);
    const auto y = hn::LoadU(tag, reinterpret_cast<const double*>(b) + done);
    const auto distance = hn::Abs(hn::Sub(x, y));
    const auto larger = hn::Max(hn::Abs(x), hn::Abs(y));
    const auto allowed = hn::Add(hn::Set(tag, atol), hn::Mul(hn::Set(tag, rtol), larger));
    const auto flag =
        hn::ShiftRight<63>(hn::BitCast(words, hn::VecFromMask(tag, hn::Gt(distance, allowed))));
    hn::StoreU(hn::TruncateTo(small, flag), small, flags + done);
    differing = hn::Add(differing, flag);
    max_abs = hn::Max(max_abs, distance);
    const auto divisor = hn::IfThenElse(hn::Eq(larger, zero), hn::Set(tag, 1), larger);
    max_rel = hn::Max(max_rel, hn::Div(distance, divisor));
    not_finite = hn::Or(not_finite, hn::Mul(distance, zero));
  }
  if (!hn::AllTrue(tag, hn::Eq(not_finite, zero))) return 0;
  spread.add({hn::GetLane(hn::SumOfLanes(words, differing)),
              hn::GetLane(hn::MaxOfLanes(tag, max_abs)),
              hn::GetLane(hn::MaxOfLanes(tag, max_rel))});
  return done;
}

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

HWY_EXPORT(widen_all);
HWY_EXPORT(compare_finite);

/// So that a NaN sends only this many values down the slow path.
constexpr std::size_t block_values = 512;
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Number {
  double real = 0;
  double imaginary = 0;

  bool is_nan() const { return std::isnan(real) || std::isnan(imaginary); }
  bool is_infinite() const { return std::isinf(real) || std::isinf(imaginary); }
  double modulus() const { return imaginary == 0 ? std::abs(real) : std::hypot(real, imaginary); }
  Number quarter() const { return {real / 4, imaginary / 4}; }
  bool operator==(const Number&) const = default;
};

Spread compare_numbers(Number a, Number b, double atol, double rtol) {
  if (a == b || (a.is_nan() && b.is_nan())) return {};
  if (a.is_nan() || b.is_nan() || a.is_infinite() || b.is_infinite()) {
    return {1, infinity, infinity};
  }
  const double distance = Number{a.real - b.real, a.imaginary - b.imaginary}.modulus();
  const double larger = std::max(a.modulus(), b.modulus());
  if (std::isinf(distance) || std::isinf(larger)) {
    Spread scaled = compare_numbers(a.quarter(), b.quarter(), atol / 4, rtol);
    if (atol == 0 && rtol == 0) scaled.differing = 1;
    return {scaled.differing, distance, scaled.max_rel};
  }
  return {distance > atol + rtol * larger ? 1U : 0U, distance, distance / larger};
}

void compare_one_by_one(const std::byte* a, const std::byte* b, std::size_t size, std::size_t count,
                        double atol, double rtol, std::uint8_t* flags, Spread& spread) {
  for (std::size_t at = 0; at < count; ++at) {
    std::array<double, 2> x{};
    std::array<double, 2> y{};
    std::memcpy(x.data(), a + at * size, size);
    std::memcpy(y.data(), b + at * size, size);
    const Spread one = compare_numbers({x[0], x[1]}, {y[0], y[1]}, atol, rtol);
    flags[at] = static_cast<std::uint8_t>(one.differing);
    spread.add(one);
  }
}

}  // namespace

void widen_floats(double* to, const std::byte* from, FloatWidth width, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(widen_all)(to, from, width, count);
}

void Spread::add(const Spread& other) {
  differing += other.differing;
  max_abs = std::max(max_abs, other.max_abs);
  max_rel = std::max(max_rel, other.max_rel);
}

Spread compare_doubles(const std::byte* a, const std::byte* b, std::size_t count, double atol,
                       double rtol, std::uint8_t* flags) {
  constexpr std::size_t size = sizeof(double);
  const bool is_aligned =
      (std::bit_cast<std::uintptr_t>(a) | std::bit_cast<std::uintptr_t>(b)) % size == 0;
  Spread spread;
  for (std::size_t at = 0, end = 0; at < count; at = end) {
    end = std::min(count, at + block_values);
    if (is_aligned) {
      at += HWY_DYNAMIC_DISPATCH(compare_finite)(a + at * size, b + at * size, end - at, atol, rtol,
                                                 flags + at, spread);
    }
    compare_one_by_one(a + at * size, b + at * size, size, end - at, atol, rtol, flags + at,
                       spread);
  }
  return spread;
}

Spread compare_complex(const std::byte* a, const std::byte* b, std::size_t count, double atol,
                       double rtol, std::uint8_t* flags) {
  Spread spread;
  compare_one_by_one(a, b, 2 * sizeof(double), count, atol, rtol, flags, spread);
  return spread;
}

DefaultFloatModes::DefaultFloatModes() {
  std::fegetenv(&before_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatModes::~DefaultFloatModes() { std::fesetenv(&before_); }

}  // namespace perdure
#endif
