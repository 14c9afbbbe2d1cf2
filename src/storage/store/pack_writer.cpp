#include "storage/store/pack_writer.hpp"

#include "storage/format/pack.hpp"

namespace perdure {
namespace {

/// Small chunks are gathered into runs of this size, which can be written without a copy.
constexpr std::size_t run_size = mib;

}  // namespace

Result<PackWriter> PackWriter::begin(Tier& tier, const std::string& key,
                                     std::uint64_t expected_size) {
  PERDURE_ASSIGN(auto object, tier.begin_put(key, {pack_header_size + expected_size}));
  PackWriter writer(std::move(object));
  PERDURE_TRY(writer.add(pack_header(), /*stable=*/false));
  return writer;
}

Result<std::uint64_t> PackWriter::add(ByteView chunk, bool stable) {
  if (!stable || run_.data() + run_.size() != chunk.data()) PERDURE_TRY(write_run());
  if (!stable) {
    PERDURE_TRY(object_->append(chunk));
  } else {
    run_ = {run_.empty() ? chunk.data() : run_.data(), run_.size() + chunk.size()};
    if (run_.size() >= run_size) PERDURE_TRY(write_run());
  }
  return std::exchange(size_, size_ + chunk.size());
}

Status PackWriter::finish(std::span<const Manifest> manifests) {
  PERDURE_TRY(add(pack_tail(manifests), /*stable=*/false));
  return object_->commit();
}

Status PackWriter::write_run() {
  return run_.empty() ? Status{} : object_->append_stable(std::exchange(run_, {}));
}

Status copy_shard(const Store& store, ShardCopy& source, Role target,
                  const BetweenChunks& between) {
  Tier& tier = store.tier(target);
  Manifest manifest = source.manifest();

  // Each pack's number in the new manifest: 0 where its chunks move into the new pack.
  std::vector<std::uint32_t> renumbered{0};
  for (const std::string& pack : std::exchange(manifest.packs, {})) {
    PERDURE_ASSIGN(const bool stays,
                   tier.exists(series_folder(manifest.shard.series) + '/' + pack));
    if (stays) manifest.packs.push_back(pack);
    renumbered.push_back(stays ? static_cast<std::uint32_t>(manifest.packs.size()) : 0);
  }
  std::uint64_t size = 0;
  for (Chunk& chunk : manifest.chunks) {
    chunk.pack = renumbered[chunk.pack];
    if (chunk.pack == 0) size += chunk.stored_size;
  }

  PERDURE_ASSIGN(PackWriter writer,
                 PackWriter::begin(tier, shard_key(manifest.shard, ShardFile::pack), size));
  Bytes buffer;
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    Chunk& chunk = manifest.chunks[index];
    if (chunk.pack != 0) continue;
    if (between) between();
    source.read_ahead(index);
    PERDURE_ASSIGN(const ByteView bytes, source.read_chunk(index, buffer));
    chunk = source.manifest().chunks[index];
    chunk.pack = 0;
    PERDURE_ASSIGN(chunk.offset, writer.add(bytes, source.is_in_memory(index)));
  }
  source.finish_hashing();
  PERDURE_TRY(writer.finish({&manifest, 1}));
  source.set_flushed();
  return {};
}

Status rewrite_shard(const Store& store, ShardReader& source, Role target) {
  Manifest manifest = source.manifest();
  manifest.packs.clear();
  PERDURE_ASSIGN(PackWriter writer,
                 PackWriter::begin(store.tier(target), shard_key(manifest.shard, ShardFile::pack),
                                   manifest.raw_bytes()));
  Bytes buffer;
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    PERDURE_ASSIGN(const ByteView bytes, source.read_chunk(index, buffer));
    Chunk& chunk = manifest.chunks[index];
    chunk.pack = 0;
    chunk.raw_hash = chunk.stored_hash = hash_bytes(bytes);
    PERDURE_ASSIGN(chunk.offset, writer.add(bytes, /*stable=*/false));
  }
  return writer.finish({&manifest, 1});
}

}  // namespace perdure
