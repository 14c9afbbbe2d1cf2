#include "storage/store/shard_copy.hpp"

#include <algorithm>
#include <cerrno>

#include "storage/format/envelope.hpp"
#include "storage/store/chunk_decoder.hpp"
#include "storage/store/find_shard.hpp"

namespace perdure {
namespace {

/// How many chunks ahead of the reader the disk is kept.
constexpr std::size_t chunks_ahead = 32;

std::uint64_t overhead_per_shard(const PackIndex& index, std::uint64_t pack_size) {
  for (const ChunkList* list : index.lists()) {
    for (const Chunk& chunk : list->chunks) {
      if (chunk.is_own()) pack_size -= std::min<std::uint64_t>(pack_size, chunk.stored_size);
    }
  }
  return pack_size / index.manifests.size();
}

Error wrong_shard(const std::string& path) {
  return damage(path, "it holds another shard than its name says");
}

}  // namespace

ShardCopy::ShardCopy(const Store& store, Role role, std::string path, Manifest manifest)
    : store_(store), role_(role), path_(std::move(path)), manifest_(std::move(manifest)) {}

Result<std::unique_ptr<ShardCopy>> ShardCopy::open(const Store& store, Role role,
                                                   const ShardId& shard) {
  Tier& tier = store.tier(role);
  if (role == Role::staging) {
    PERDURE_ASSIGN(auto slot, SlotFile::open(tier.locate(shard_key(shard, ShardFile::slot)),
                                             SlotFile::Use::reading));
    return from_slot(store, shard, std::move(slot));
  }
  PERDURE_ASSIGN(const ShardFileName file, find_shard(store, role, shard));
  std::string name = pack_reference(shard.write, file);
  PERDURE_ASSIGN(auto pack, PackReader::open(tier, pack_key(shard.series, name)));
  PERDURE_ASSIGN(PackIndex index, pack->read_index());
  // Only chunks that later versions need are left of a version that has been pruned.
  if (index.manifests.empty() &&
      tier.exists(record_key(shard.series, shard.write, Record::mark)).value_or(false)) {
    return system_failure("open", pack->path(), ENOENT);
  }
  const auto ours = std::ranges::find(index.manifests, shard, &Manifest::shard);
  if (ours == index.manifests.end()) return wrong_shard(pack->path());
  const std::uint64_t overhead = overhead_per_shard(index, pack->size());
  PackRef own{std::move(name), pack->size(), unix_seconds(ours->written)};
  std::unique_ptr<ShardCopy> copy(new ShardCopy(store, role, pack->path(), std::move(*ours)));
  copy->overhead_ = overhead;
  copy->packs_.emplace(store, role, copy->manifest_, std::move(own), std::move(pack));
  return copy;
}

Result<std::unique_ptr<ShardCopy>> ShardCopy::from_slot(const Store& store, const ShardId& shard,
                                                        std::shared_ptr<SlotFile> slot) {
  const std::string path = store.tier(Role::staging).locate(shard_key(shard, ShardFile::slot));
  // Anyone can make a folder in shared memory, also under the name of one that has been cleared.
  if (!store.address().staging_is_kept && !slot->is_this_users()) {
    return Error{ErrorKind::denied, fmt::format("{} belongs to another user", path), path};
  }
  PERDURE_ASSIGN(SlotFile::Contents contents, slot->read_contents(path));
  if (contents.manifest.shard != shard) return wrong_shard(path);
  auto copy = from_memory(store, std::move(contents.manifest), slot->memory());
  if (contents.hashed) copy->unhashed_.clear();
  copy->slot_ = std::move(slot);
  return copy;
}

std::unique_ptr<ShardCopy> ShardCopy::from_memory(const Store& store, Manifest manifest,
                                                  ByteView memory) {
  std::string path = store.tier(Role::staging).locate(shard_key(manifest.shard, ShardFile::slot));
  std::unique_ptr<ShardCopy> copy(
      new ShardCopy(store, Role::staging, std::move(path), std::move(manifest)));
  copy->memory_ = memory;
  copy->packs_.emplace(store, Role::staging, copy->manifest_);
  for (const Chunk& chunk : copy->manifest_.chunks) {
    copy->unhashed_.push_back(chunk.is_own() && chunk.raw_hash == Hash{});
  }
  return copy;
}

std::unique_ptr<ShardCopy> ShardCopy::from_elsewhere(const Store& store, Manifest manifest,
                                                     std::string path, Fetch fetch) {
  std::unique_ptr<ShardCopy> copy(
      new ShardCopy(store, Role::peers, std::move(path), std::move(manifest)));
  copy->fetch_ = std::move(fetch);
  copy->packs_.emplace(store, Role::staging, copy->manifest_);
  return copy;
}

std::uint64_t ShardCopy::stored_bytes() const {
  const std::string own_write = to_string(manifest_.shard.write) + '/';
  std::uint64_t total = overhead_;
  for (const Chunk& chunk : manifest_.chunks) {
    if (chunk.pack == 0 || pack(chunk.pack).name.starts_with(own_write)) total += chunk.stored_size;
  }
  return total;
}

bool ShardCopy::is_in_memory(std::size_t index) const {
  return role_ == Role::staging && manifest_.chunks[index].is_own();
}

Result<StoredChunk> ShardCopy::read_stored(std::size_t index, Bytes& buffer) {
  Chunk& chunk = manifest_.chunks[index];
  if (chunk.is_zero()) return StoredChunk{chunk};
  if (fetch_) {
    if (buffer.size() < chunk.raw_size) buffer.resize(chunk.raw_size);
    const MutableBytes into = MutableBytes(buffer).first(chunk.raw_size);
    PERDURE_TRY(fetch_(chunk, into));
    if (hash_bytes(into) == chunk.raw_hash) return StoredChunk{chunk, into};
    return damage(path_, describe_chunk(manifest_, index) + " fails its checksum");
  }
  if (!is_in_memory(index)) return packs_->read(index, buffer);

  if (chunk.offset + chunk.stored_size > memory_.size()) return damage(path_, "it is cut short");
  const ByteView bytes = memory_.subspan(chunk.offset, chunk.stored_size);
  const Hash hash = hash_bytes(bytes);
  if (!unhashed_.empty() && std::exchange(unhashed_[index], 0) != 0) {
    chunk.raw_hash = chunk.stored_hash = hash;
  }
  if (hash != chunk.stored_hash) {
    return damage(path_, describe_chunk(manifest_, index) + " fails its checksum");
  }
  return StoredChunk{chunk, bytes};
}

Result<ByteView> ShardCopy::read_chunk(std::size_t index, Bytes& buffer) {
  PERDURE_ASSIGN(const StoredChunk stored, read_stored(index, buffer));
  return stored.chunk.is_plain() ? stored.bytes : decode(index, stored, buffer);
}

/// The raw bytes go into `buffer` after the stored ones.
Result<ByteView> ShardCopy::decode(std::size_t index, StoredChunk stored, Bytes& buffer) const {
  const Chunk& chunk = stored.chunk;
  const std::size_t start = round_up(chunk.stored_size, 64);
  if (buffer.size() < start + chunk.raw_size) buffer.resize(start + chunk.raw_size);
  if (!is_in_memory(index)) stored.bytes = ByteView(buffer).first(chunk.stored_size);
  const MutableBytes raw = MutableBytes(buffer).subspan(start, chunk.raw_size);
  PERDURE_TRY(decode_stored(store_, manifest_, index, stored, raw,
                            pack_path(manifest_.chunks[index].pack)));
  return raw;
}

void ShardCopy::read_ahead(std::size_t index) {
  const std::size_t last = std::min(index + chunks_ahead + 1, manifest_.chunks.size());
  for (std::size_t ahead = index == 0 ? 0 : index + chunks_ahead; ahead < last; ++ahead) {
    // The kernel's own read-ahead covers small chunks.
    if (!fetch_ && !is_in_memory(ahead) && manifest_.chunks[ahead].stored_size >= 64 * kib) {
      packs_->prefetch(manifest_.chunks[ahead]);
    }
  }
}

void ShardCopy::finish_hashing() {
  Bytes unused;
  for (std::size_t index = 0; index < unhashed_.size(); ++index) {
    if (unhashed_[index] != 0 && !read_chunk(index, unused).ok()) return;
  }
  if (slot_ && !unhashed_.empty()) slot_->store_hashes(manifest_);
  unhashed_.clear();
}

void ShardCopy::set_flushed() {
  if (slot_) slot_->set_flushed();
}

}  // namespace perdure
