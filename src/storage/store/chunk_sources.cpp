#include "storage/store/chunk_sources.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "storage/store/catalogue.hpp"

namespace perdure {
namespace {

/// Each may have many packs open.
constexpr std::size_t most_open_copies = 4;

/// A slot's own chunks haven't been through its job's modules yet.
bool suits(const Manifest& manifest, const Chunk& chunk,
           const std::vector<std::string>& transforms) {
  if (chunk.is_zero()) return false;
  return chunk.transformed ? manifest.transforms == transforms : transforms.empty();
}

}  // namespace

Result<ChunkSources> ChunkSources::open(const Store& store, const Series& series,
                                        const WriteId& first,
                                        const std::vector<std::uint32_t>& ranks) {
  PERDURE_ASSIGN(std::vector<CatalogueEntry> entries, read_catalogue(store, series));
  const auto from = std::ranges::lower_bound(entries, first, {}, &CatalogueEntry::write);
  std::reverse(std::rotate(entries.begin(), from, entries.end()), entries.end());
  ChunkSources found(store);
  for (const CatalogueEntry& entry : entries) {
    for (const auto& [role, present] : entry.shards) {
      for (const std::uint32_t rank : ranks) {
        if (present.contains(rank)) found.sources_.push_back({role, {series, entry.write, rank}});
      }
    }
  }
  return found;
}

ShardCopy* ChunkSources::copy_of(std::size_t source) {
  for (const auto& [number, copy] : open_) {
    if (number == source) return copy.get();
  }
  auto copy = ShardCopy::open(*store_, sources_[source].role, sources_[source].shard);
  if (!copy.ok()) return nullptr;
  if (open_.size() == most_open_copies) open_.pop_front();
  return open_.emplace_back(source, *std::move(copy)).second.get();
}

bool ChunkSources::scan_next() {
  if (scanned_ == sources_.size()) return false;
  const std::size_t source = scanned_++;
  const ShardCopy* copy = copy_of(source);
  if (copy == nullptr) return true;
  const Manifest& manifest = copy->manifest();
  std::vector<std::size_t> packs;
  for (std::uint32_t number = 0; number <= manifest.packs.size(); ++number) {
    const std::string path = number == 0 ? copy->path() : copy->pack_path(number);
    packs.push_back(packs_.try_emplace(path, packs_.size()).first->second);
  }
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    if (!copy->is_hashed(index)) continue;
    const Chunk& chunk = manifest.chunks[index];
    std::vector<Place>& places = places_[key_of(chunk)];
    if (chunk.pack == 0 || std::ranges::count(places, packs[chunk.pack], &Place::pack) == 0) {
      places.push_back({source, index, packs[chunk.pack]});
    }
  }
  return true;
}

Result<StoredChunk> ChunkSources::fetch(const ChunkKey& key,
                                        const std::vector<std::string>& transforms, Bytes& buffer) {
  Error failure{ErrorKind::not_found};
  for (std::size_t next = 0;;) {
    if (next == places_[key].size()) {
      if (scan_next()) continue;
      return failure;
    }
    const Place place = places_[key][next++];
    ShardCopy* copy = copy_of(place.source);
    if (copy == nullptr || place.chunk >= copy->manifest().chunks.size()) continue;
    Result<StoredChunk> stored = copy->read_stored(place.chunk, buffer);
    if (!stored.ok() || key_of(stored->chunk) != key) continue;
    if (!suits(copy->manifest(), stored->chunk, transforms)) {
      stored = convert(place, transforms, buffer);
    }
    if (stored.ok()) return stored;
    failure = stored.error();
  }
}

Result<StoredChunk> ChunkSources::convert(const Place& place,
                                          const std::vector<std::string>& transforms,
                                          Bytes& buffer) {
  ShardCopy& copy = *copy_of(place.source);
  Bytes decoded;
  PERDURE_ASSIGN(ByteView bytes, copy.read_chunk(place.chunk, decoded));
  const ChunkKey key = key_of(copy.manifest().chunks[place.chunk]);
  Chunk chunk = plain_chunk(key.size, key.hash);
  if (transforms.empty()) {
    buffer.assign(bytes.begin(), bytes.end());
    return StoredChunk{chunk, buffer};
  }
  PERDURE_ASSIGN(const Modules* modules, store_->modules());
  if (modules->transforms() != transforms) {
    return make_error(ErrorKind::unsupported,
                      "its chunks are stored through the module {}; use the settings of the job "
                      "that wrote them",
                      fmt::join(transforms, ", "));
  }
  Bytes transformed;
  PERDURE_ASSIGN(bytes, modules->transform(bytes, transformed));
  buffer.assign(bytes.begin(), bytes.end());
  chunk.transformed = true;
  chunk.stored_size = static_cast<std::uint32_t>(buffer.size());
  chunk.stored_hash = hash_bytes(buffer);
  return StoredChunk{chunk, buffer};
}

}  // namespace perdure
