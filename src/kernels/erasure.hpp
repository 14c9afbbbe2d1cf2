#pragma once

// A systematic erasure code over bytes. The first row of parity is the XOR of the data, and a row
// doesn't depend on how many rows there are. Parity is stored, so the coefficients never change.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace perdure {

inline constexpr std::uint32_t most_data_pieces = 64;
inline constexpr std::uint32_t most_parity_pieces = 16;

/// Pieces are numbered: the `data` pieces from 0, and then the rows of parity. Returns a weight for
/// each of `known`, which are `data` distinct pieces, such that their weighted sum is `wanted`.
/// Returns none if the arguments aren't that.
std::vector<std::uint8_t> erasure_weights(std::uint32_t data, std::span<const std::uint32_t> known,
                                          std::uint32_t wanted);

/// Writes the weighted sum of `size` bytes of each of `pieces` to `out`, which is none of them.
/// Any alignment and size will do. A piece whose weight is 0 isn't read. Thread-safe.
void weighted_sum(std::span<const std::uint8_t> weights, std::span<const std::byte* const> pieces,
                  std::size_t size, std::byte* out);

}  // namespace perdure
