#include "storage/format/manifest.hpp"

#include <algorithm>

#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr std::size_t least_region_bytes = 10;

Status decode_chunks(Decoder& in, StoredRegion& region, Manifest& manifest, std::string_view path) {
  region.first_chunk = manifest.chunks.size();
  region.chunk_count = in.count(least_chunk_bytes);
  std::uint64_t left = in.ok() ? region.info->size_bytes() : 0;
  for (std::size_t index = 0; index < region.chunk_count && in.ok(); ++index) {
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(left, region.chunk_size));
    PERDURE_TRY(decode_chunk(in, size, manifest, path));
    left -= size;
  }
  in.require(left == 0);
  return {};
}

}  // namespace

const StoredRegion& Manifest::region_of(std::size_t chunk) const {
  return *std::ranges::partition_point(regions, [&](const StoredRegion& region) {
    return region.first_chunk + region.chunk_count <= chunk;
  });
}

std::string_view Manifest::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? std::string_view() : found->second;
}

void encode(Encoder& out, const ShardId& shard) {
  out.text(shard.series.name);
  out.optional_number(shard.series.owner);
  out.number(shard.write.attempt.generation);
  out.fixed64(shard.write.attempt.id);
  out.number(shard.write.sequence);
  out.number(shard.write.version);
  out.number(shard.write.ranks);
  out.number(shard.rank);
}

ShardId decode_shard_id(Decoder& in) {
  ShardId shard;
  shard.series.name = in.text();
  shard.series.owner = in.optional_number(UINT32_MAX);
  shard.write = {{in.number(), in.fixed64()}, in.number(), in.number(max_version), in.number32()};
  shard.rank = in.number32();
  in.require(check_series_name(shard.series.name).ok() && shard.rank < shard.write.ranks);
  return shard;
}

Bytes encode(const Manifest& manifest) {
  Encoder out;
  encode(out, manifest.shard);
  out.fixed64(static_cast<std::uint64_t>(manifest.written.time_since_epoch().count()));
  out.attributes(manifest.attributes);
  encode_sources(out, manifest);
  out.number(manifest.regions.size());
  for (const StoredRegion& region : manifest.regions) {
    encode(out, *region.info);
    out.number(region.chunk_size);
    out.number(region.chunk_count);
    for (std::size_t index = 0; index < region.chunk_count; ++index) {
      encode(out, manifest.chunks[region.first_chunk + index]);
    }
  }
  return std::move(out).bytes();
}

Result<Manifest> decode_manifest(ByteView bytes, std::string_view path) {
  Decoder in(bytes);
  Manifest manifest{decode_shard_id(in)};
  manifest.written = WallTime(Duration(static_cast<std::int64_t>(in.fixed64())));
  manifest.attributes = in.attributes();
  decode_sources(in, manifest);
  for (std::size_t left = in.count(least_region_bytes); left > 0 && in.ok(); --left) {
    PERDURE_ASSIGN(RegionInfo info, decode_region_info(in, path));
    StoredRegion region{std::make_shared<const RegionInfo>(std::move(info))};
    region.chunk_size = static_cast<std::uint32_t>(in.number(max_chunk_size));
    PERDURE_TRY(decode_chunks(in, region, manifest, path));
    manifest.regions.push_back(std::move(region));
  }
  if (!in.finished()) return damage(path, "its manifest contradicts itself");
  return manifest;
}

}  // namespace perdure
