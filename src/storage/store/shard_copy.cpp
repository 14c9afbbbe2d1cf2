#include "storage/store/shard_copy.hpp"

#include <algorithm>

#include "storage/format/envelope.hpp"
#include "storage/format/pack.hpp"

namespace perdure {
namespace {

/// How many chunks ahead of the reader the disk is kept.
constexpr std::size_t chunks_ahead = 32;

Result<std::vector<Manifest>> read_index(ObjectReader& pack, const std::string& path) {
  return read_pack_index(
      pack.size(), [&](std::uint64_t offset, MutableBytes into) { return pack.read(offset, into); },
      path);
}

Error wrong_shard(const std::string& path) {
  return damage(path, "it holds another shard than its name says");
}

}  // namespace

ShardCopy::ShardCopy(const Store& store, Role role, std::string path, Manifest manifest)
    : store_(store),
      role_(role),
      path_(std::move(path)),
      manifest_(std::move(manifest)),
      others_(manifest_.packs.size()) {}

Result<std::unique_ptr<ShardCopy>> ShardCopy::open(const Store& store, Role role,
                                                   const ShardId& shard) {
  const std::string key = shard_key(shard, shard_file_of(role));
  const std::string path = store.tier(role).locate(key);
  if (role == Role::staging) {
    PERDURE_ASSIGN(auto slot, SlotFile::open(path, SlotFile::Use::reading));
    return from_slot(store, shard, std::move(slot));
  }
  PERDURE_ASSIGN(auto pack, store.tier(role).open(key));
  PERDURE_ASSIGN(auto manifests, read_index(*pack, path));
  const auto ours = std::find_if(manifests.begin(), manifests.end(),
                                 [&](const Manifest& manifest) { return manifest.shard == shard; });
  if (ours == manifests.end()) return wrong_shard(path);
  std::unique_ptr<ShardCopy> copy(new ShardCopy(store, role, path, std::move(*ours)));
  copy->pack_ = std::move(pack);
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
  for (const Chunk& chunk : copy->manifest_.chunks) copy->unhashed_.push_back(chunk.pack == 0);
  return copy;
}

std::uint64_t ShardCopy::stored_bytes() const {
  std::uint64_t total = pack_ ? pack_->size() : 0;
  for (const Chunk& chunk : manifest_.chunks) {
    if (chunk.pack != 0 || !pack_) total += chunk.stored_size;
  }
  return total;
}

bool ShardCopy::is_in_memory(std::size_t index) const {
  return !pack_ && manifest_.chunks[index].pack == 0;
}

Result<ByteView> ShardCopy::read_chunk(std::size_t index, Bytes& buffer) {
  Chunk& chunk = manifest_.chunks[index];
  const std::string* path = &path_;
  ByteView bytes;
  if (is_in_memory(index)) {
    if (chunk.offset + chunk.stored_size > memory_.size()) return damage(path_, "it is cut short");
    bytes = memory_.subspan(chunk.offset, chunk.stored_size);
  } else {
    ObjectReader* pack = pack_.get();
    if (chunk.pack != 0) {
      PERDURE_ASSIGN(const OtherPack* other, other_pack(chunk.pack));
      pack = other->reader.get();
      path = &other->path;
    }
    if (buffer.size() < chunk.stored_size) buffer.resize(chunk.stored_size);
    const MutableBytes into = MutableBytes(buffer).first(chunk.stored_size);
    PERDURE_TRY(pack->read(chunk.offset, into));
    bytes = into;
  }

  const Hash hash = hash_bytes(bytes);
  if (!unhashed_.empty() && std::exchange(unhashed_[index], 0) != 0) {
    chunk.raw_hash = chunk.stored_hash = hash;
  }
  if (hash != chunk.stored_hash)
    return damage(*path, describe_chunk(index) + " fails its checksum");
  return bytes;
}

void ShardCopy::read_ahead(std::size_t index) {
  const std::size_t last = std::min(index + chunks_ahead + 1, manifest_.chunks.size());
  for (std::size_t ahead = index == 0 ? 0 : index + chunks_ahead; pack_ && ahead < last; ++ahead) {
    const Chunk& chunk = manifest_.chunks[ahead];
    // The kernel's own read-ahead covers small chunks.
    if (chunk.pack == 0 && chunk.stored_size >= 64 * kib) {
      pack_->prefetch(chunk.offset, chunk.stored_size);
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

/// A pack refers to packs on its own tier. A slot refers to those of whichever tier took them.
Result<const ShardCopy::OtherPack*> ShardCopy::other_pack(std::uint32_t number) {
  const std::lock_guard lock(others_mutex_);
  OtherPack& other = others_[number - 1];
  if (other.reader) return &other;
  const std::string key = series_folder(manifest_.shard.series) + '/' + manifest_.packs[number - 1];
  for (const Role role : store_.roles()) {
    if (role == Role::staging || (role_ != Role::staging && role != role_)) continue;
    auto reader = store_.tier(role).open(key);
    if (reader.is(ErrorKind::not_found)) continue;
    PERDURE_TRY(reader);
    other.path = store_.tier(role).locate(key);
    PERDURE_TRY(read_index(**reader, other.path));
    other.reader = *std::move(reader);
    return &other;
  }
  return damage(path_, fmt::format("its chunks in {} have gone", key));
}

std::string ShardCopy::describe_chunk(std::size_t index) const {
  for (const StoredRegion& region : manifest_.regions) {
    if (index - region.first_chunk >= region.chunk_count) continue;
    return fmt::format("the chunk at byte {} of region \"{}\"",
                       (index - region.first_chunk) * region.chunk_size, region.info->name);
  }
  return "a chunk";
}

}  // namespace perdure
