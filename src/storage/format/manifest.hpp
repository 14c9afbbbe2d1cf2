#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "storage/format/chunk.hpp"
#include "storage/format/encoding.hpp"
#include "storage/format/names.hpp"
#include "storage/format/region.hpp"

namespace perdure {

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
inline constexpr std::string_view fingerprint_atol = "fingerprint_atol";
inline constexpr std::string_view fingerprint_rtol = "fingerprint_rtol";
inline constexpr std::string_view dtype = "dtype";
}  // namespace attribute

/// Everything about one shard but its bytes. It lists every chunk, region by region, wherever that
/// is stored.
struct Manifest : ChunkList {
  Manifest() = default;
  explicit Manifest(ShardId id, WallTime time = {}, Attributes facts = {})
      : shard(std::move(id)), written(time), attributes(std::move(facts)) {}

  ShardId shard;
  WallTime written;  ///< For people, and the age of chunks. Nothing is ordered by it.
  Attributes attributes;
  std::vector<StoredRegion> regions;

  /// The region that a chunk is part of.
  const StoredRegion& region_of(std::size_t chunk) const;
  /// "" if it isn't set.
  std::string_view attribute(std::string_view key) const;
};

void encode(Encoder& out, const ShardId& shard);
ShardId decode_shard_id(Decoder& in);

Bytes encode(const Manifest& manifest);
/// Checks that it is consistent in itself. `path` is for the message.
Result<Manifest> decode_manifest(ByteView bytes, std::string_view path);

}  // namespace perdure
