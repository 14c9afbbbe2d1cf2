#include "storage/arrays/crc32.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>

namespace perdure::arrays {
namespace {

/// The product of two polynomials, modulo the checksum's. The highest bit stands for x^0.
constexpr std::uint32_t crc_product(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    product ^= b * (a >> 31);
    b = (b >> 1) ^ (0xEDB88320 * (b & 1));
  }
  return product;
}

/// x^8, x^16, x^32 and so on.
constexpr auto crc_byte_powers = [] {
  std::array<std::uint32_t, 64> powers{0x00800000};
  for (std::size_t bit = 1; bit < powers.size(); ++bit) {
    powers[bit] = crc_product(powers[bit - 1], powers[bit - 1]);
  }
  return powers;
}();

/// What a range with that checksum adds, by exclusive or, to that of a whole.
std::uint32_t crc_share(std::uint32_t crc, std::uint64_t bytes_after) {
  for (std::size_t bit = 0; bytes_after != 0; ++bit, bytes_after >>= 1) {
    if ((bytes_after & 1) != 0) crc = crc_product(crc_byte_powers[bit], crc);
  }
  return crc;
}

}  // namespace

std::uint32_t crc32_of(ByteView bytes, std::uint32_t before) {
  return ::crc32_gzip_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()),
                           bytes.size());
}

void CrcTally::add(std::uint64_t offset, ByteView bytes, std::uint32_t crc) {
  const std::uint64_t end = offset + bytes.size();
  const auto count = [&](std::uint64_t from, std::uint64_t to) {
    if (from >= to) return;
    const ByteView fresh = bytes.subspan(from - offset, to - from);
    crc_ ^= crc_share(fresh.size() == bytes.size() ? crc : crc32_of(fresh), size_ - to);
    missing_ -= fresh.size();
  };

  auto range = ends_.upper_bound(offset);
  if (range != ends_.begin() && std::prev(range)->second >= offset) --range;
  std::uint64_t start = offset;
  std::uint64_t counted = offset;
  for (; range != ends_.end() && range->first <= end; range = ends_.erase(range)) {
    count(counted, range->first);
    start = std::min(start, range->first);
    counted = range->second;
  }
  count(counted, end);
  ends_[start] = std::max(counted, end);
}

}  // namespace perdure::arrays
