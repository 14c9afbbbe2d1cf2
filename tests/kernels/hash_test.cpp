#include "kernels/hash.hpp"

#include <gtest/gtest.h>
#include <xxhash.h>

#include <vector>

namespace perdure {
namespace {

std::vector<std::byte> ramp(std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(i % 251);
  return bytes;
}

// Hashes are stored, so they must be the same with every library and machine.
TEST(HashBytes, GivesTheKnownValuesOfXxh3) {
  EXPECT_EQ(hash_bytes({}), (Hash{.low = 0x6001C324468D497F, .high = 0x99AA06D3014798D8}));
  EXPECT_EQ(hash_bytes(ramp(100000)),
            (Hash{.low = 0x42C23AEEAD96750D, .high = 0x54182C58BBB1337C}));
}

TEST(HashBytes, AgreesWithThePlainCallAtEverySizeAndAlignment) {
  const std::vector<std::byte> bytes = ramp(2400);
  for (std::size_t size = 0; size < 2300; ++size) {
    const auto piece = std::span(bytes).subspan(size % 64, size);
    const XXH128_hash_t plain = XXH3_128bits(piece.data(), piece.size());
    ASSERT_EQ(hash_bytes(piece), (Hash{.low = plain.low64, .high = plain.high64})) << size;
  }
}

TEST(HashBytes, ChangesWhenAnyBitFlips) {
  std::vector<std::byte> bytes = ramp(1500);
  const Hash original = hash_bytes(bytes);
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    bytes[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_NE(hash_bytes(bytes), original) << bit;
    bytes[bit / 8] ^= std::byte{1} << bit % 8;
  }
}

}  // namespace
}  // namespace perdure
