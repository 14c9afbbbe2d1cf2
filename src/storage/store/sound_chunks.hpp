#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>

#include "storage/store/shard_copy.hpp"

namespace perdure {

/// The chunks of one series on one tier that have been read and found sound, so that none is read
/// or written twice. The caller holds the writes that they were found through.
class SoundChunks {
 public:
  struct Found {
    Chunk chunk;
    const PackRef* pack = nullptr;  ///< It stays at its address.
  };

  /// A chunk that a shard can refer to in place of `wanted`. As in a job, that is one of its own
  /// rank, with its transforms, and of no later write.
  std::optional<Found> find(const Manifest& writing, const Chunk& wanted) const;

  using Filter = std::function<bool(const Chunk&)>;
  /// Reads the chunks of a shard that aren't known yet, or those of them that `only` accepts, and
  /// stops at the first that is bad. `on_progress` is told what part is done.
  Status check(ShardCopy& copy, const Filter& only, const std::function<void(double)>& on_progress);
  /// The same for a part, which has chunks of that shard.
  Status check_part(Tier& tier, const Manifest& of, const std::string& reference);

  /// For a pack that has been deleted.
  void forget(const std::string& reference);

 private:
  struct Pack {
    PackRef reference;
    WriteId write;
    bool is_gone = false;
  };
  struct Entry {
    Chunk chunk;
    const Pack* pack = nullptr;
  };
  using Shelf = std::unordered_map<ChunkKey, Entry, ChunkKey::Hasher>;
  using ShelfKey = std::pair<std::uint32_t, std::vector<std::string>>;  ///< Rank and transforms.

  const Pack* intern(const PackRef& reference);

  std::map<ShelfKey, Shelf> shelves_;
  std::multimap<std::string, Pack> packs_;  ///< A repack gives a name another entry.
};

}  // namespace perdure
