#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace perdure {

struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Hash&) const = default;
};

/// XXH3-128 with seed 0, using the widest instructions of this machine.
Hash hash_bytes(std::span<const std::byte> bytes);

}  // namespace perdure
