#pragma once

// Digests for VeloC's checksum files, and for proving a secret to a peer. They are here so that a
// job needn't load OpenSSL.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace perdure {

/// A digest of the bytes added so far.
class Digest {
 public:
  enum class Kind : std::uint8_t { md5, sha256 };
  static constexpr std::size_t block_size = 64;

  explicit Digest(Kind kind);

  void add(std::span<const std::byte> bytes);
  /// More may be added afterwards.
  std::vector<std::byte> value() const;

 private:
  Kind kind_;
  std::array<std::uint32_t, 8> state_;
  std::array<std::byte, block_size> pending_{};
  std::uint64_t size_ = 0;
};

/// 32 bytes, for a key of any length.
std::vector<std::byte> hmac_sha256(std::span<const std::byte> key,
                                   std::span<const std::byte> message);

}  // namespace perdure
