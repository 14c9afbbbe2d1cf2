#pragma once

#include <deque>
#include <memory>

#include <string>
#include <unordered_map>
#include <vector>

#include "storage/store/shard_copy.hpp"

namespace perdure {

/// Finds sound copies of chunks by their contents, in some ranks' shards of every version of a
/// series on every tier. It reads only as many manifests as it takes. `store` must outlive it.
class ChunkSources {
 public:
  /// It starts with `first`, and goes on with the writes nearest to it.
  static Result<ChunkSources> open(const Store& store, const Series& series, const WriteId& first,
                                   const std::vector<std::uint32_t>& ranks);

  /// Checked bytes that lie in `buffer`, or in staging until the next call, in a form that suits a
  /// list with those `transforms`. It needs modules only if no copy is stored in such a form.
  /// `not_found` if there is no sound copy.
  Result<StoredChunk> fetch(const ChunkKey& key, const std::vector<std::string>& transforms,
                            Bytes& buffer);

 private:
  struct Source {
    Role role;
    ShardId shard;
  };
  struct Place {
    std::size_t source;
    std::size_t chunk;
    std::size_t pack;  ///< A number for its file, which many versions may refer to.
  };

  explicit ChunkSources(const Store& store) : store_(&store) {}
  /// Null if it can't be read.
  ShardCopy* copy_of(std::size_t source);
  /// False if there is none left.
  bool scan_next();
  Result<StoredChunk> convert(const Place& place, const std::vector<std::string>& transforms,
                              Bytes& buffer);

  const Store* store_;
  std::vector<Source> sources_;
  std::size_t scanned_ = 0;
  std::deque<std::pair<std::size_t, std::unique_ptr<ShardCopy>>> open_;
  std::unordered_map<std::string, std::size_t> packs_;
  std::unordered_map<ChunkKey, std::vector<Place>, ChunkKey::Hasher> places_;
};

}  // namespace perdure
