#pragma once

// Each draw is a hash of what it is for, so it doesn't matter who makes it, or in what order.

#include <cstdint>

namespace workloads {

/// SplitMix64. Different inputs give different outputs.
constexpr std::uint64_t mix(std::uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  return mix(mix(first) + second);
}

/// From 0 up to `limit`, by the upper half of the bits.
constexpr std::uint32_t below(std::uint64_t bits, std::uint32_t limit) {
  return static_cast<std::uint32_t>(((bits >> 32) * limit) >> 32);
}

/// From 0 up to 1, by the lower half.
constexpr double fraction(std::uint64_t bits) { return static_cast<std::uint32_t>(bits) * 0x1p-32; }

/// Computation that touches no memory, for --work. A round takes about 3 ns.
constexpr std::uint64_t churn(std::uint64_t bits, std::uint32_t rounds) {
  for (; rounds > 0; --rounds) bits = mix(bits);
  return bits;
}

}  // namespace workloads
