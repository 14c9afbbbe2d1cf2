#pragma once

#include <cstddef>
#include <span>

namespace perdure {

/// Writes the first byte of each element of `width` bytes, then the second of each, and so on,
/// which puts the bytes that change slowly in an array of numbers side by side. Bytes after the
/// last whole element stay at the end. `to` has room for all of `from` and doesn't overlap it;
/// `width` is not 0.
void shuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t width);

/// The inverse, on the same terms.
void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t width);

}  // namespace perdure
