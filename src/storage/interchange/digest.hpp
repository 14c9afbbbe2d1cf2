#pragma once

// The digests that VeloC's checksum files hold. They are here so that a job needn't load OpenSSL.

#include <array>
#include <cstdint>

#include "base/bytes.hpp"

namespace perdure {

/// A digest of the bytes added so far.
class Digest {
 public:
  enum class Kind : std::uint8_t { md5, sha256 };

  explicit Digest(Kind kind);

  void add(ByteView bytes);
  /// More may be added afterwards.
  Bytes value() const;

 private:
  static constexpr std::size_t block_size = 64;

  Kind kind_;
  std::array<std::uint32_t, 8> state_;
  std::array<std::byte, block_size> pending_{};
  std::uint64_t size_ = 0;
};

}  // namespace perdure
