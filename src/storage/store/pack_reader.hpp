#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "storage/format/pack.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// An open pack. Thread-safe.
class PackReader {
 public:
  /// Reads nothing yet.
  static Result<std::shared_ptr<PackReader>> open(Tier& tier, const std::string& key);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return object_->size(); }

  /// Reads and checks it anew at each call.
  Result<PackIndex> read_index();
  /// Where and how this pack has those contents, by its index. `damaged` if it hasn't.
  Result<Chunk> locate(const ChunkKey& key);
  /// Fills `into`, of the chunk's stored size. False if the bytes fail their checksum.
  Result<bool> read(const Chunk& chunk, MutableBytes into);
  void prefetch(const Chunk& chunk) { object_->prefetch(chunk.offset, chunk.stored_size); }

 private:
  PackReader(std::unique_ptr<ObjectReader> object, std::string path)
      : object_(std::move(object)), path_(std::move(path)) {}

  std::unique_ptr<ObjectReader> object_;
  std::string path_;
  std::mutex mutex_;
  std::optional<std::unordered_map<ChunkKey, Chunk, ChunkKey::Hasher>> contents_;
};

}  // namespace perdure
