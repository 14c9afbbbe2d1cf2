#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "kernels/hash.hpp"
#include "storage/format/encoding.hpp"
#include "storage/format/names.hpp"
#include "storage/format/region.hpp"

namespace perdure {

inline constexpr std::uint32_t default_chunk_size = mib;
inline constexpr std::uint32_t max_chunk_size = 64 * mib;

/// How a chunk's stored bytes come from its raw bytes.
enum class Codec : std::uint8_t { raw = 0 };

struct Chunk {
  std::uint32_t pack = 0;    ///< 0: the file with the manifest. Else 1 + an index into `packs`.
  std::uint64_t offset = 0;  ///< In that file.
  std::uint32_t raw_size = 0;
  std::uint32_t stored_size = 0;
  Codec codec = Codec::raw;
  Hash raw_hash;
  Hash stored_hash;

  bool operator==(const Chunk&) const = default;
};

struct StoredRegion {
  std::shared_ptr<const RegionInfo> info;
  std::uint32_t chunk_size = default_chunk_size;  ///< Of all its chunks but the last.
  std::size_t first_chunk = 0;                    ///< An index into `chunks`.
  std::size_t chunk_count = 0;
};

/// Keys of Manifest::attributes.
namespace attribute {
inline constexpr std::string_view command = "command";
inline constexpr std::string_view array_index = "array_index";
inline constexpr std::string_view failure_domain = "failure_domain";
}  // namespace attribute

/// Everything about one shard but its bytes. It lists every chunk, wherever that is stored.
struct Manifest {
  ShardId shard;
  WallTime written;  ///< For people. Nothing is ordered by it.
  Attributes attributes;
  std::vector<std::string> packs;  ///< Other packs with chunks of this shard; see pack_reference.
  std::vector<StoredRegion> regions;
  std::vector<Chunk> chunks;  ///< Region by region, in order.

  std::uint64_t raw_bytes() const;
  /// "" if it isn't set.
  std::string_view attribute(std::string_view key) const;
};

void encode(Encoder& out, const ShardId& shard);
ShardId decode_shard_id(Decoder& in);

Bytes encode(const Manifest& manifest);
/// Checks that it is consistent in itself. `path` is for the message.
Result<Manifest> decode_manifest(ByteView bytes, std::string_view path);

}  // namespace perdure
