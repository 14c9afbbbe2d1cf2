#include "kernels/hash.hpp"

#include <xxhash.h>

#include <array>

// Only x86 builds of libxxhash have this, and only if their packager chose so. Weak, so that the
// library found at run time decides.
extern "C" [[gnu::weak]] XXH128_hash_t XXH3_128bits_dispatch(const void* input, std::size_t size);

namespace perdure {
namespace {

using HashFunction = XXH128_hash_t (*)(const void*, std::size_t);

HashFunction fastest_function() {
  if (XXH3_128bits_dispatch == nullptr) return XXH3_128bits;
  // The dispatcher fills in its table, without a lock, on its first long input. Have that happen
  // here, where only one thread runs.
  const std::array<std::byte, 1024> long_input{};
  XXH3_128bits_dispatch(long_input.data(), long_input.size());
  return XXH3_128bits_dispatch;
}

}  // namespace

Hash hash_bytes(std::span<const std::byte> bytes) {
  static const HashFunction function = fastest_function();
  const XXH128_hash_t hash = function(bytes.data(), bytes.size());
  return {.low = hash.low64, .high = hash.high64};
}

}  // namespace perdure
