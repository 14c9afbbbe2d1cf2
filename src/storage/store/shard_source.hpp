#pragma once

#include <memory>
#include <string>

#include "storage/store/pack_set.hpp"

namespace perdure {

/// A shard on its way into a store from outside. Reads are thread-safe, for distinct chunks.
class ShardSource {
 public:
  virtual ~ShardSource() = default;

  /// Every chunk has its raw hash. Where the chunks lie is the source's own business.
  virtual const Manifest& manifest() const = 0;
  /// A chunk's checked bytes, in the form that they are kept in.
  virtual Result<StoredChunk> read_stored(std::size_t index, Bytes& buffer) = 0;
  /// A chunk's checked bytes, as the application had them.
  virtual Result<ByteView> read_chunk(std::size_t index, Bytes& buffer) = 0;
};

/// A shard of `store`, which must outlive it. A damaged chunk is taken from another tier, with a
/// warning.
Result<std::unique_ptr<ShardSource>> open_shard_source(const Store& store, const ShardId& shard);

/// Whether two shards have the same regions with the same bytes, however they are stored.
bool have_same_contents(const Manifest& one, const Manifest& other);

}  // namespace perdure
