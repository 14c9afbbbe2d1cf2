#include "storage/store/pack_reader.hpp"

#include "storage/format/envelope.hpp"

namespace perdure {

Result<std::shared_ptr<PackReader>> PackReader::open(Tier& tier, const std::string& key) {
  PERDURE_ASSIGN(auto object, tier.open(key));
  return std::shared_ptr<PackReader>(new PackReader(std::move(object), tier.locate(key)));
}

Result<PackIndex> PackReader::read_index() {
  return read_pack_index(
      size(), [&](std::uint64_t offset, MutableBytes into) { return object_->read(offset, into); },
      path_);
}

Result<Chunk> PackReader::locate(const ChunkKey& key) {
  const std::lock_guard lock(mutex_);
  if (!contents_) {
    PERDURE_ASSIGN(const PackIndex index, read_index());
    contents_.emplace();
    for (const ChunkList* list : index.lists()) {
      for (const Chunk& chunk : list->chunks) {
        if (chunk.is_own()) contents_->try_emplace(key_of(chunk), chunk);
      }
    }
  }
  const auto found = contents_->find(key);
  if (found == contents_->end()) return damage(path_, "it lacks a chunk that a version needs");
  return found->second;
}

Result<bool> PackReader::read(const Chunk& chunk, MutableBytes into) {
  PERDURE_TRY(object_->read(chunk.offset, into));
  return hash_bytes(into) == chunk.stored_hash;
}

}  // namespace perdure
