#include "storage/store/flush.hpp"

#include <algorithm>
#include <atomic>

#include "base/threads.hpp"
#include "storage/store/chunk_encoder.hpp"

namespace perdure {
namespace {

/// Enough for a thread to pay for its start, and little enough to keep the tier busy.
constexpr std::uint64_t batch_bytes_per_thread = 4 * mib;
constexpr std::size_t most_batch_chunks = 1024;

/// Writes one shard's chunks into a pack, and makes its manifest there.
class ShardFlush {
 public:
  ShardFlush(const Store& store, ShardCopy& source, Role target, ReusableChunks reusable)
      : source_(source),
        encoder_(store, target, source.manifest().transforms, std::move(reusable)),
        manifest_(source.manifest()) {
    // A slot may refer to chunks that its checkpoint has already put on the target.
    stays_.push_back(0);
    for (PackRef pack : std::exchange(manifest_.packs, encoder_.packs())) {
      Tier& tier = store.tier(target);
      const bool stays = std::exchange(pack.tier, "") == store.name_of(target) &&
                         tier.exists(pack_key(manifest_.shard.series, pack.name)).value_or(false);
      pack.root.clear();
      stays_.push_back(stays ? manifest_.number_of(pack) : 0);
    }
  }

  Result<Manifest> run(PackWriter& pack, const BetweenChunks& between) {
    for (std::size_t first = 0, count = 0; first < manifest_.chunks.size(); first += count) {
      const std::size_t threads = encoder_.threads();
      count = batch_from(first, threads);
      if (batch_.size() < count) batch_.resize(count);
      PERDURE_TRY(parallel_for(count, threads, [&](std::size_t index, std::size_t /*thread*/) {
        return prepare(first + index, batch_[index]);
      }));
      for (std::size_t index = 0; index < count; ++index) {
        if (between) between();
        PERDURE_ASSIGN(manifest_.chunks[first + index],
                       encoder_.write(pack, batch_[index].encoded));
      }
      // Many small chunks and then a few large ones mustn't leave every buffer large.
      batch_.resize(count);
    }
    batch_.clear();
    source_.finish_hashing();
    manifest_.drop_unused_packs();
    return std::move(manifest_);
  }

  bool base_still_stands() const { return encoder_.reusable().check_base().ok(); }

 private:
  struct Passing {
    Bytes read;
    EncodedChunk encoded;
  };

  std::size_t batch_from(std::size_t first, std::size_t threads) const {
    if (threads == 1) return 1;
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; bytes < threads * batch_bytes_per_thread &&
                                  count < most_batch_chunks &&
                                  first + count < manifest_.chunks.size();) {
      bytes += manifest_.chunks[first + count++].raw_size;
    }
    return count;
  }

  /// Its entry, if the target needs none of its bytes and that can be told without reading it.
  std::optional<Chunk> already_there(std::size_t index) const {
    Chunk chunk = source_.manifest().chunks[index];
    if (chunk.is_zero()) return chunk;
    chunk.pack = stays_[chunk.pack];
    if (chunk.pack != 0) return chunk;
    return source_.is_hashed(index) ? encoder_.reusable().find(key_of(chunk)) : std::nullopt;
  }

  Status prepare(std::size_t index, Passing& passing) {
    EncodedChunk& out = passing.encoded;
    if (const std::optional<Chunk> there = already_there(index)) {
      out.chunk = *there;
      return {};
    }
    if (last_read_.exchange(index) + 1 == index || index == 0) source_.read_ahead(index);
    PERDURE_ASSIGN(const StoredChunk stored, source_.read_stored(index, passing.read));
    if (stored.chunk.is_plain()) {
      PERDURE_TRY(encoder_.encode(*manifest_.region_of(index).info, stored.bytes,
                                  stored.chunk.raw_hash, out));
      out.stable = out.chunk.is_plain() && source_.is_in_memory(index);
      return {};
    }
    out.chunk = stored.chunk;
    out.chunk.pack = 0;
    out.bytes = stored.bytes;
    out.stable = false;
    return {};
  }

  ShardCopy& source_;
  ChunkEncoder encoder_;
  Manifest manifest_;
  std::vector<std::uint32_t> stays_;  ///< For each pack of the source: its new number, or 0.
  std::vector<Passing> batch_;
  std::atomic<std::size_t> last_read_ = 0;  ///< Reading ahead pays only in a run of reads.
};

/// False if a base went from under it, in which case nothing has been written.
Result<bool> write_pack(const Store& store, std::span<const ShardToFlush> shards, Role target,
                        const std::string& key, bool reuse, const BetweenChunks& between) {
  std::uint64_t size = 0;
  for (const ShardToFlush& shard : shards) size += shard.source->manifest().raw_bytes();
  Holds holds(store);
  PERDURE_ASSIGN(PackWriter pack, PackWriter::begin(store.tier(target), key, size));
  std::vector<std::unique_ptr<ShardFlush>> flushes;
  std::vector<Manifest> manifests;
  for (const auto& [source, bases] : shards) {
    ReusableChunks reusable;
    if (reuse && source->manifest().raw_bytes() >= least_incremental_shard) {
      reusable = ReusableChunks::gather(store, target, source->manifest(), bases, holds);
    }
    flushes.push_back(std::make_unique<ShardFlush>(store, *source, target, std::move(reusable)));
    PERDURE_ASSIGN(manifests.emplace_back(), flushes.back()->run(pack, between));
  }
  if (!std::ranges::all_of(flushes, &ShardFlush::base_still_stands)) return false;
  PERDURE_TRY(pack.finish(manifests));
  return true;
}

}  // namespace

Status flush_shards(const Store& store, std::span<const ShardToFlush> shards, Role target,
                    const BetweenChunks& between) {
  const ShardId& first = shards.front().source->manifest().shard;
  ShardFileName file{first.rank};
  for (const ShardToFlush& shard : shards) {
    const std::uint32_t rank = shard.source->manifest().shard.rank;
    if (rank != first.rank) file.other_ranks.push_back(rank);
    if (shard.source->role() == Role::staging)
      PERDURE_TRY(observe_shard(store, *shard.source, between));
  }
  const std::string key = pack_key(first.series, pack_reference(first.write, file));
  // Later versions may have built on an earlier try, so one that replaces it has every chunk.
  const bool reuse =
      store.address().policy.incremental && !store.tier(target).exists(key).value_or(true);
  PERDURE_ASSIGN(const bool written, write_pack(store, shards, target, key, reuse, between));
  if (!written) PERDURE_TRY(write_pack(store, shards, target, key, /*reuse=*/false, between));
  for (const ShardToFlush& shard : shards) shard.source->set_flushed();
  return {};
}

Status copy_shard(const Store& store, ShardCopy& source, Role target, const BetweenChunks& between,
                  std::vector<WriteId> bases) {
  const ShardToFlush shard{&source, std::move(bases)};
  return flush_shards(store, {&shard, 1}, target, between);
}

Status observe_shard(const Store& store, ShardCopy& source, const BetweenChunks& between) {
  PERDURE_ASSIGN(const Modules* modules, store.modules());
  if (!modules->has_observers()) return {};
  const Manifest& manifest = source.manifest();
  Bytes buffer;
  for (const StoredRegion& region : manifest.regions) {
    for (std::size_t index = 0; index < region.chunk_count; ++index) {
      if (between) between();
      PERDURE_ASSIGN(const ByteView raw, source.read_chunk(region.first_chunk + index, buffer));
      PERDURE_TRY(modules->observe({manifest.shard, *region.info, index * region.chunk_size}, raw));
    }
  }
  return {};
}

}  // namespace perdure
