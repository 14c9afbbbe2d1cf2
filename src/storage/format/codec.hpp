#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure {

/// How a chunk's stored bytes come from its raw bytes. The numbers are stored.
enum class Codec : std::uint8_t {
  raw = 0,
  zero = 1,  ///< Every byte is 0, and none is stored.
  lz4 = 2,
  zstd = 3,
};

inline constexpr Codec last_codec = Codec::zstd;

/// The widest element whose bytes are shuffled.
inline constexpr std::uint32_t max_shuffle = 255;

/// A way to compress. First the bytes are regrouped by their place in elements of `shuffle` bytes;
/// those after the last whole element stay at the end.
struct Compressor {
  Codec codec = Codec::raw;
  std::uint8_t shuffle = 1;  ///< 1 leaves the bytes in order.

  bool operator==(const Compressor&) const = default;
};

/// What compress and decompress need to work in, about 1 MiB for each thread, costs as much to make
/// as a chunk does to compress. The process keeps it from call to call while any lease lives, and
/// no longer, so whatever works through many chunks has one. Thread-safe.
class CodecLease {
 public:
  CodecLease();
  ~CodecLease();
  CodecLease(const CodecLease&) = delete;
  CodecLease& operator=(const CodecLease&) = delete;

  /// How many workspaces are being kept for later calls.
  static std::size_t kept();
};

bool is_all_zero(ByteView bytes);

/// The compressed bytes, inside `buffer`, or nothing if they would be no smaller. Thread-safe.
std::optional<ByteView> compress(Compressor how, ByteView raw, Bytes& buffer);

/// Fills `raw` exactly, or fails with `damaged`. `path` is for the message. Thread-safe.
Status decompress(Compressor how, ByteView stored, MutableBytes raw, std::string_view path);

}  // namespace perdure
