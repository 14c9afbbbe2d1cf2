#pragma once

// The loops of fingerprints. A value's *bin* is a whole number, and its *residue* that number's
// last four bits. Bins are hashed linearly, modulo `bin_prime`, with a weight for each place in a
// block.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace perdure {

inline constexpr std::uint64_t bin_prime = (std::uint64_t{1} << 61) - 1;
inline constexpr std::size_t bin_block = 512;

/// Added to a value in units of a bin, it rounds that to a whole number, which is then in its last
/// 52 bits with 2^51 added.
inline constexpr double bin_rounder = 0x1.8p52;

/// SplitMix64's output for the state `value`.
constexpr std::uint64_t mix_bits(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

/// Of 60 bits.
constexpr std::uint64_t bin_weight(std::size_t place) { return mix_bits(place) >> 4; }

__extension__ using WideSum = unsigned __int128;

constexpr std::uint64_t modulo_bin_prime(WideSum sum) {
  const std::uint64_t folded = (static_cast<std::uint64_t>(sum) & bin_prime) +
                               (static_cast<std::uint64_t>(sum >> 61) & bin_prime) +
                               static_cast<std::uint64_t>(sum >> 122);
  const std::uint64_t nearly = (folded & bin_prime) + (folded >> 61);
  return nearly >= bin_prime ? nearly - bin_prime : nearly;
}

// In these, the values lie in one block, from its place `place` on. Residues take a byte each.

struct BinnedValues {
  std::uint64_t sum = 0;
  bool has_negative_zero = false;
};

/// Bins of width 1 / `scale`, a power of two. Nothing if a value isn't finite, or its bin isn't
/// within 2^51 of 0.
std::optional<BinnedValues> bin_doubles(const double* values, std::size_t count, std::size_t place,
                                        double scale, std::uint8_t* residues);

/// The sum that bins of these small sizes have.
std::uint64_t weigh_steps(const std::int8_t* steps, std::size_t count, std::size_t place);

/// Gives each a - b modulo 16, from -7 to 8. Returns the largest magnitude.
int subtract_residues(std::int8_t* steps, const std::uint8_t* a, const std::uint8_t* b,
                      std::size_t count);

/// Two to a byte, the first in its low bits.
void pack_residues(std::byte* to, const std::uint8_t* residues, std::size_t count);
void unpack_residues(std::uint8_t* residues, const std::byte* from, std::size_t count);

}  // namespace perdure
