// MD5 is RFC 1321, SHA-256 is FIPS 180-4, and HMAC is RFC 2104.

#include "kernels/digest.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace perdure {
namespace {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;
using Word = std::uint32_t;
using State = std::array<Word, 8>;

constexpr State md5_start{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
constexpr Word md5_sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};
constexpr int md5_shifts[4][4] = {
    {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};

constexpr State sha256_start{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                             0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr Word sha256_roots[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void md5_block(State& state, const std::byte* block) {
  Word words[16];
  std::memcpy(words, block, sizeof words);
  Word a = state[0], b = state[1], c = state[2], d = state[3];
#pragma GCC unroll 64
  for (unsigned step = 0; step < 64; ++step) {
    const unsigned round = step / 16;
    const Word mixed[4] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
    const unsigned word[4] = {step, 5 * step + 1, 3 * step + 5, 7 * step};
    const Word sum = a + mixed[round] + md5_sines[step] + words[word[round] % 16];
    a = d;
    d = c;
    c = b;
    b += std::rotl(sum, md5_shifts[round][step % 4]);
  }
  state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d};
}

void sha256_block(State& state, const std::byte* block) {
  using std::rotr;
  Word words[64];
  std::memcpy(words, block, 16 * sizeof(Word));
  for (unsigned at = 0; at < 16; ++at) words[at] = __builtin_bswap32(words[at]);
  for (unsigned at = 16; at < 64; ++at) {
    const Word far = words[at - 15];
    const Word near = words[at - 2];
    words[at] = words[at - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ (far >> 3)) + words[at - 7] +
                (rotr(near, 17) ^ rotr(near, 19) ^ (near >> 10));
  }
  auto [a, b, c, d, e, f, g, h] = state;
#pragma GCC unroll 8
  for (unsigned step = 0; step < 64; ++step) {
    const Word first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                       sha256_roots[step] + words[step];
    const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g;
    g = f;
    f = e;
    e = d + first;
    d = c;
    c = b;
    b = a;
    a = first + second;
  }
  const State added{a, b, c, d, e, f, g, h};
  for (std::size_t at = 0; at < state.size(); ++at) state[at] += added[at];
}

}  // namespace

Digest::Digest(Kind kind) : kind_(kind), state_(kind == Kind::md5 ? md5_start : sha256_start) {}

void Digest::add(ByteView bytes) {
  const auto take_block = kind_ == Kind::md5 ? md5_block : sha256_block;
  while (!bytes.empty()) {
    const std::size_t filled = size_ % block_size;
    const std::size_t count = std::min(block_size - filled, bytes.size());
    if (count < block_size) std::memcpy(&pending_[filled], bytes.data(), count);
    if (filled + count == block_size)
      take_block(state_, filled == 0 ? bytes.data() : pending_.data());
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

Bytes Digest::value() const {
  const bool is_md5 = kind_ == Kind::md5;
  const std::uint64_t bits = is_md5 ? 8 * size_ : __builtin_bswap64(8 * size_);
  Bytes padding(block_size - (size_ + sizeof bits) % block_size);
  padding.front() = std::byte{0x80};
  Digest whole = *this;
  whole.add(padding);
  whole.add(std::as_bytes(std::span(&bits, 1)));
  if (!is_md5) {
    for (Word& word : whole.state_) word = __builtin_bswap32(word);
  }
  const ByteView bytes = std::as_bytes(std::span(whole.state_).first(is_md5 ? 4 : 8));
  return {bytes.begin(), bytes.end()};
}

Bytes hmac_sha256(ByteView key, ByteView message) {
  Bytes block(key.begin(), key.end());
  if (key.size() > Digest::block_size) {
    Digest shortened(Digest::Kind::sha256);
    shortened.add(key);
    block = shortened.value();
  }
  block.resize(Digest::block_size);
  const auto keyed = [&](std::byte pad, ByteView bytes) {
    Bytes padded = block;
    for (std::byte& byte : padded) byte ^= pad;
    Digest digest(Digest::Kind::sha256);
    digest.add(padded);
    digest.add(bytes);
    return digest.value();
  };
  return keyed(std::byte{0x5c}, keyed(std::byte{0x36}, message));
}

}  // namespace perdure
