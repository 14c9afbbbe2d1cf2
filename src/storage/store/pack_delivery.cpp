#include "storage/store/pack_delivery.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "storage/store/damage_notes.hpp"

namespace perdure {
namespace {

constexpr std::size_t batch_chunks = 16;
/// Reading is mostly waiting, so this doesn't go by the number of cores.
constexpr std::size_t reading_threads = 4;

std::uint64_t raw_bytes_of(const Manifest& manifest, std::span<const std::size_t> chunks) {
  std::uint64_t bytes = 0;
  for (const std::size_t index : chunks) bytes += manifest.chunks[index].raw_size;
  return bytes;
}

}  // namespace

struct PackDelivery::Shard {
  struct Passing {
    Bytes read;
    EncodedChunk encoded;
  };

  /// A chunk keeps the form that it has, unless it is raw or has yet to meet the store's modules.
  Status prepare(std::size_t index, Passing& passing) {
    ByteView raw;
    if (manifest.transforms != source.manifest().transforms) {
      PERDURE_ASSIGN(raw, source.read_chunk(index, passing.read));
    } else {
      PERDURE_ASSIGN(const StoredChunk stored, source.read_stored(index, passing.read));
      if (!stored.chunk.is_plain()) {
        passing.encoded.chunk = stored.chunk;
        passing.encoded.chunk.pack = 0;
        passing.encoded.bytes = stored.bytes;
        return {};
      }
      raw = stored.bytes;
    }
    return encoder.encode(*manifest.region_of(index).info, raw, manifest.chunks[index].raw_hash,
                          passing.encoded);
  }

  ShardSource& source;
  Manifest& manifest;
  ChunkEncoder encoder;
  const std::function<void(double)>& on_progress;
  std::vector<Passing> batch = std::vector<Passing>(batch_chunks);
};

PackDelivery::PackDelivery(Delivery& delivery, const ShardFileName& file)
    : delivery_(delivery),
      tier_(delivery.store.tier(delivery.role)),
      reference_(pack_reference(delivery.write, file)) {}

void PackDelivery::replace_existing() {
  replaces_ = true;
  const auto pack = PackReader::open(tier_, pack_key(delivery_.series, reference_));
  const Result<PackIndex> index = pack.ok() ? (*pack)->read_index() : pack.error();
  if (!index.ok()) return;
  old_pack_ = *pack;
  for (const ChunkList* list : index->lists()) {
    for (const Chunk& chunk : list->chunks) {
      if (chunk.is_own()) old_chunks_.try_emplace(key_of(chunk), chunk);
    }
  }
}

Result<Manifest> PackDelivery::manifest_for(const ShardSource& source, std::uint32_t rank) const {
  Manifest manifest = source.manifest();
  manifest.shard = {delivery_.series, delivery_.write, rank};
  manifest.packs.clear();
  if (manifest.transforms.empty()) {
    PERDURE_ASSIGN(const Modules* modules, delivery_.store.modules());
    manifest.transforms = modules->transforms();
  }
  if (old_chunks_.empty() ||
      old_chunks_.begin()->second.transformed != manifest.transforms.empty()) {
    return manifest;
  }
  return make_error(ErrorKind::mismatch,
                    "cannot replace {}, which was written with other modules; name the store by "
                    "the settings that wrote it",
                    old_pack_->path());
}

Status PackDelivery::add(ShardSource& source, Manifest manifest,
                         const std::function<void(double)>& on_progress) {
  const std::vector<std::size_t> missing = refer_to_known(manifest);
  Shard shard{
      source, manifest, {delivery_.store, delivery_.role, manifest.transforms, {}}, on_progress};
  std::span<const std::size_t> rest = missing;
  while (!replaces_) {
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; bytes < delivery_.part_bytes && count < rest.size(); ++count) {
      bytes += manifest.chunks[rest[count]].raw_size;
    }
    if (count == rest.size()) break;
    PERDURE_TRY(write_part(shard, rest.first(count)));
    rest = rest.subspan(count);
  }
  if (!pack_) {
    PERDURE_ASSIGN(pack_, PackWriter::begin(tier_, pack_key(delivery_.series, reference_),
                                            raw_bytes_of(manifest, rest)));
  }
  PERDURE_TRY(write_chunks(shard, rest, *pack_));
  manifests_.push_back(std::move(manifest));
  return {};
}

Status PackDelivery::finish() {
  PERDURE_ASSIGN(const ChunkList loose, carry_over());
  if (!replaces_) delivery_.created.push_back(reference_);
  PERDURE_TRY(pack_->finish(manifests_, loose));
  delivery_.bytes_written += pack_->size();
  if (!replaces_) return {};
  delivery_.sound.forget(reference_);
  return forget_damage(tier_, delivery_.series, reference_);
}

std::vector<std::size_t> PackDelivery::refer_to_known(Manifest& manifest) const {
  std::vector<std::size_t> missing;
  std::map<const PackRef*, std::uint32_t> numbers;
  const Duration max_age = delivery_.store.address().policy.max_chunk_age;
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    Chunk& chunk = manifest.chunks[index];
    if (chunk.is_zero()) continue;
    const bool was_here = replaces_ && (!old_pack_ || old_chunks_.contains(key_of(chunk)));
    const auto known = was_here ? std::nullopt : delivery_.sound.find(manifest, chunk);
    if (!known || known->pack->name == reference_ ||
        is_too_old(*known->pack, manifest.written, max_age)) {
      missing.push_back(index);
      continue;
    }
    std::uint32_t& number = numbers[known->pack];
    if (number == 0) number = manifest.number_of(*known->pack);
    chunk = known->chunk;
    chunk.pack = number;
  }
  return missing;
}

Status PackDelivery::write_part(Shard& shard, std::span<const std::size_t> chunks) {
  Manifest& manifest = shard.manifest;
  std::uint32_t number = delivery_.write.ranks + manifest.shard.rank;
  while (!delivery_.parts.insert(number).second) number += delivery_.write.ranks;
  const std::string reference = pack_reference(delivery_.write, {number, ShardFile::part});
  PERDURE_ASSIGN(PackWriter part, PackWriter::begin(tier_, pack_key(delivery_.series, reference),
                                                    raw_bytes_of(manifest, chunks)));
  PERDURE_TRY(write_chunks(shard, chunks, part));
  ChunkList loose{.transforms = manifest.transforms};
  for (const std::size_t index : chunks) {
    if (manifest.chunks[index].is_own()) loose.chunks.push_back(manifest.chunks[index]);
  }
  if (loose.chunks.empty()) return {};
  delivery_.created.push_back(reference);
  PERDURE_TRY(part.finish({}, loose));
  delivery_.bytes_written += part.size();
  PERDURE_TRY(delivery_.sound.check_part(tier_, manifest, reference));

  const std::uint32_t pack =
      manifest.number_of({reference, part.size(), unix_seconds(manifest.written)});
  for (const std::size_t index : chunks) {
    if (manifest.chunks[index].is_own()) manifest.chunks[index].pack = pack;
  }
  return {};
}

Status PackDelivery::write_chunks(Shard& shard, std::span<const std::size_t> chunks,
                                  PackWriter& into) {
  std::vector<Chunk>& listed = shard.manifest.chunks;
  while (!chunks.empty()) {
    if (shard.on_progress) {
      shard.on_progress(static_cast<double>(chunks.front()) / static_cast<double>(listed.size()));
    }
    const std::size_t count = std::min(chunks.size(), batch_chunks);
    const Status read = parallel_for(count, reading_threads, [&](std::size_t at, std::size_t) {
      return shard.prepare(chunks[at], shard.batch[at]);
    });
    delivery_.source_failed = !read.ok();
    PERDURE_TRY(read);
    for (std::size_t at = 0; at < count; ++at) {
      PERDURE_ASSIGN(listed[chunks[at]], shard.encoder.write(into, shard.batch[at].encoded));
    }
    chunks = chunks.subspan(count);
  }
  return {};
}

/// Adds the sound chunks of the old pack that none of the shards has brought.
Result<ChunkList> PackDelivery::carry_over() {
  for (const Manifest& manifest : manifests_) {
    for (const Chunk& chunk : manifest.chunks) {
      if (chunk.is_own()) old_chunks_.erase(key_of(chunk));
    }
  }
  ChunkList loose{.transforms = manifests_.front().transforms};
  Bytes buffer;
  for (auto& [key, chunk] : old_chunks_) {
    buffer.resize(chunk.stored_size);
    const Result<bool> is_sound = old_pack_->read(chunk, buffer);
    if (!is_sound.is(ErrorKind::damaged)) PERDURE_TRY(is_sound);
    if (!is_sound.value_or(false)) continue;
    PERDURE_ASSIGN(chunk.offset, pack_->add(buffer, /*stable=*/false));
    loose.chunks.push_back(chunk);
  }
  return loose;
}

}  // namespace perdure
