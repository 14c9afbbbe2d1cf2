#include "kernels/bins.hpp"

#include <algorithm>
#include <array>
#include <bit>

#ifndef PERDURE_BIN_WEIGHTS
#define PERDURE_BIN_WEIGHTS
namespace perdure {
namespace {

/// Part number `part` of each weight, for multipliers that are narrower than a weight.
template <class T>
constexpr std::array<T, bin_block> weight_parts(int bits, int part) {
  std::array<T, bin_block> parts{};
  for (std::size_t place = 0; place < bin_block; ++place) {
    parts[place] = static_cast<T>((bin_weight(place) >> (bits * part)) & ((1U << bits) - 1));
  }
  return parts;
}

alignas(64) constexpr std::array weight_halves{weight_parts<std::uint64_t>(30, 0),
                                               weight_parts<std::uint64_t>(30, 1)};
alignas(64) constexpr std::array weight_quarters{
    weight_parts<std::int16_t>(15, 0), weight_parts<std::int16_t>(15, 1),
    weight_parts<std::int16_t>(15, 2), weight_parts<std::int16_t>(15, 3)};

constexpr auto bits_of_first_bin = std::bit_cast<std::uint64_t>(0x1p52);
constexpr auto bits_of_negative_zero = std::bit_cast<std::uint64_t>(-0.0);

}  // namespace
}  // namespace perdure
#endif

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/bins.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;
using std::uint64_t;
using std::uint8_t;

bool bin_block_of_doubles(const double* values, size_t count, size_t place, double scale,
                          uint8_t* residues, BinnedValues& binned) {
  WideSum sum = 0;
  uint64_t all_bins = 0;
  size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<double> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const hn::Repartition<std::uint32_t, decltype(tag)> halves;
  const hn::Rebind<uint8_t, decltype(tag)> small;
  const size_t lanes = hn::Lanes(tag);
  // A product has 56 bits, so with two lanes or more, a lane's sum over a block fits in 64.
  auto low_by_low = hn::Zero(words);
  auto low_by_high = low_by_low;
  auto high_by_low = low_by_low;
  auto high_by_high = low_by_low;
  auto any_bits = low_by_low;
  auto negative_zeros = low_by_low;
  for (; count - done >= lanes; done += lanes) {
    const auto value = hn::LoadU(tag, values + done);
    const auto rounded = hn::MulAdd(value, hn::Set(tag, scale), hn::Set(tag, bin_rounder));
    const auto bin = hn::Xor(hn::BitCast(words, rounded), hn::Set(words, bits_of_first_bin));
    hn::StoreU(hn::TruncateTo(small, bin), small, residues + done);
    const auto low = hn::BitCast(halves, hn::And(bin, hn::Set(words, (1U << 26) - 1)));
    const auto high = hn::BitCast(halves, hn::ShiftRight<26>(bin));
    const auto light = hn::BitCast(halves, hn::LoadU(words, &weight_halves[0][place + done]));
    const auto heavy = hn::BitCast(halves, hn::LoadU(words, &weight_halves[1][place + done]));
    low_by_low = hn::Add(low_by_low, hn::MulEven(low, light));
    low_by_high = hn::Add(low_by_high, hn::MulEven(low, heavy));
    high_by_low = hn::Add(high_by_low, hn::MulEven(high, light));
    high_by_high = hn::Add(high_by_high, hn::MulEven(high, heavy));
    any_bits = hn::Or(any_bits, bin);
    const auto is_negative_zero =
        hn::Eq(hn::BitCast(words, value), hn::Set(words, bits_of_negative_zero));
    negative_zeros = hn::Or(negative_zeros, hn::VecFromMask(words, is_negative_zero));
  }
  if (!hn::AllTrue(words, hn::Eq(hn::ShiftRight<52>(any_bits), hn::Zero(words)))) return false;
  binned.has_negative_zero = !hn::AllTrue(words, hn::Eq(negative_zeros, hn::Zero(words)));
  constexpr size_t most_lanes = hn::MaxLanes(decltype(words)());
  HWY_ALIGN uint64_t parts[4][most_lanes];
  hn::Store(low_by_low, words, parts[0]);
  hn::Store(high_by_low, words, parts[1]);
  hn::Store(low_by_high, words, parts[2]);
  hn::Store(high_by_high, words, parts[3]);
  for (size_t lane = 0; lane < lanes; ++lane) {
    sum += parts[0][lane] + (WideSum{parts[1][lane]} << 26) + (WideSum{parts[2][lane]} << 30) +
           (WideSum{parts[3][lane]} << 56);
  }
#endif
  for (; done < count; ++done) {
    const uint64_t bin =
        std::bit_cast<uint64_t>(values[done] * scale + bin_rounder) ^ bits_of_first_bin;
    residues[done] = static_cast<uint8_t>(bin);
    sum += WideSum{bin} * bin_weight(place + done);
    all_bins |= bin;
    binned.has_negative_zero |= std::bit_cast<uint64_t>(values[done]) == bits_of_negative_zero;
  }
  binned.sum = modulo_bin_prime(sum);
  return all_bins >> 52 == 0;
}

// The compiler vectorises the rest, for each instruction set.

uint64_t weigh_block_of_steps(const std::int8_t* steps, size_t count, size_t place) {
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int32_t third = 0;
  std::int32_t fourth = 0;
  for (size_t at = 0; at < count; ++at) {
    const std::int16_t step = steps[at];
    first += step * weight_quarters[0][place + at];
    second += step * weight_quarters[1][place + at];
    third += step * weight_quarters[2][place + at];
    fourth += step * weight_quarters[3][place + at];
  }
  // It starts at a multiple of the prime, so that it doesn't end below 0.
  WideSum sum = WideSum{bin_prime} << 16;
  sum +=
      WideSum(first) + (WideSum(second) << 15) + (WideSum(third) << 30) + (WideSum(fourth) << 45);
  return modulo_bin_prime(sum);
}

int subtract_all(std::int8_t* HWY_RESTRICT steps, const uint8_t* a, const uint8_t* b,
                 size_t count) {
  uint8_t least = 7;
  uint8_t most = 7;
  for (size_t at = 0; at < count; ++at) {
    const auto raised = static_cast<uint8_t>((a[at] - b[at] + 7) & 15);
    least = raised < least ? raised : least;
    most = raised > most ? raised : most;
    steps[at] = static_cast<std::int8_t>(raised - 7);
  }
  return std::max(7 - least, most - 7);
}

void pack_all(uint8_t* HWY_RESTRICT to, const uint8_t* residues, size_t count) {
  for (size_t at = 0; at < count / 2; ++at) {
    to[at] = static_cast<uint8_t>((residues[2 * at] & 15) | residues[2 * at + 1] << 4);
  }
  if (count % 2 != 0) to[count / 2] = residues[count - 1] & 15;
}

void unpack_all(uint8_t* HWY_RESTRICT residues, const uint8_t* from, size_t count) {
  for (size_t at = 0; at < count / 2; ++at) {
    residues[2 * at] = from[at] & 15;
    residues[2 * at + 1] = from[at] >> 4;
  }
  if (count % 2 != 0) residues[count - 1] = from[count / 2] & 15;
}

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

HWY_EXPORT(bin_block_of_doubles);
HWY_EXPORT(weigh_block_of_steps);
HWY_EXPORT(subtract_all);
HWY_EXPORT(pack_all);
HWY_EXPORT(unpack_all);

}  // namespace

std::optional<BinnedValues> bin_doubles(const double* values, std::size_t count, std::size_t place,
                                        double scale, std::uint8_t* residues) {
  BinnedValues binned;
  const bool all_fit =
      HWY_DYNAMIC_DISPATCH(bin_block_of_doubles)(values, count, place, scale, residues, binned);
  return all_fit ? std::optional(binned) : std::nullopt;
}

std::uint64_t weigh_steps(const std::int8_t* steps, std::size_t count, std::size_t place) {
  return HWY_DYNAMIC_DISPATCH(weigh_block_of_steps)(steps, count, place);
}

int subtract_residues(std::int8_t* steps, const std::uint8_t* a, const std::uint8_t* b,
                      std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(subtract_all)(steps, a, b, count);
}

void pack_residues(std::byte* to, const std::uint8_t* residues, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(pack_all)(reinterpret_cast<std::uint8_t*>(to), residues, count);
}

void unpack_residues(std::uint8_t* residues, const std::byte* from, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(unpack_all)(residues, reinterpret_cast<const std::uint8_t*>(from), count);
}

}  // namespace perdure
#endif
