#include "storage/store/shard_source.hpp"

#include <algorithm>
#include <mutex>

#include "base/log.hpp"
#include "storage/store/chunk_encoder.hpp"
#include "storage/store/records.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

/// Packs come before staging, since their chunks are already compressed and transformed. A faster
/// tier keeps fewer versions, and so may have only the remains of this one.
std::vector<Role> reading_order(const Store& store, const ShardId& shard) {
  std::vector<Role> roles = store.roles();
  std::erase_if(roles, [&](Role role) {
    return role != Role::staging && role != store.roles().back() &&
           is_retired(store.tier(role), shard.series, shard.write);
  });
  std::stable_partition(roles.begin(), roles.end(),
                        [](Role role) { return role != Role::staging; });
  return roles;
}

class StoredShard final : public ShardSource {
 public:
  StoredShard(const Store& store, std::unique_ptr<ShardCopy> first)
      : store_(store),
        first_(std::move(first)),
        encoder_(store, store.roles().back(), manifest().transforms, {}) {}

  const Manifest& manifest() const override { return first_->manifest(); }

  Result<StoredChunk> read_stored(std::size_t index, Bytes& buffer) override {
    PERDURE_ASSIGN(const StoredChunk stored, from_any_copy(&ShardCopy::read_stored, index, buffer));
    if (manifest().transforms.empty() || !stored.chunk.is_plain()) return stored;
    // Staging has yet to go through the job's modules, which may be there to encrypt it.
    EncodedChunk encoded;
    PERDURE_TRY(encoder_.encode(*manifest().region_of(index).info, stored.bytes,
                                stored.chunk.raw_hash, encoded));
    buffer = Bytes(encoded.bytes.begin(), encoded.bytes.end());
    return StoredChunk{encoded.chunk, buffer};
  }

  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer) override {
    return from_any_copy(&ShardCopy::read_chunk, index, buffer);
  }

 private:
  template <class T>
  Result<T> from_any_copy(Result<T> (ShardCopy::*read)(std::size_t, Bytes&), std::size_t index,
                          Bytes& buffer) {
    Result<T> first = (*first_.*read)(index, buffer);
    if (first.ok()) return first;
    std::call_once(others_opened_, [&] { open_others(); });
    for (const auto& copy : others_) {
      Result<T> other = (*copy.*read)(index, buffer);
      if (!other.ok()) continue;
      std::call_once(warned_, [&] {
        warn(fmt::format("{}; reading {} instead", first.error().message, copy->path()));
      });
      return other;
    }
    return first;
  }

  void open_others() {
    for (const Role role : reading_order(store_, manifest().shard)) {
      if (role == first_->role()) continue;
      auto copy = ShardCopy::open(store_, role, manifest().shard);
      if (!copy.ok()) continue;
      (*copy)->finish_hashing();
      if (have_same_contents((*copy)->manifest(), manifest())) others_.push_back(*std::move(copy));
    }
  }

  const Store& store_;
  std::unique_ptr<ShardCopy> first_;
  ChunkEncoder encoder_;
  std::once_flag others_opened_;
  std::vector<std::unique_ptr<ShardCopy>> others_;
  std::once_flag warned_;
};

}  // namespace

Result<std::unique_ptr<ShardSource>> open_shard_source(const Store& store, const ShardId& shard) {
  std::optional<Error> failure;
  for (const Role role : reading_order(store, shard)) {
    auto copy = ShardCopy::open(store, role, shard);
    if (copy.ok()) {
      if (failure) warn(fmt::format("{}; reading {} instead", failure->message, (*copy)->path()));
      (*copy)->finish_hashing();
      return std::make_unique<StoredShard>(store, *std::move(copy));
    }
    if (!copy.is(ErrorKind::not_found) && !failure) failure = copy.error();
  }
  if (failure) return *failure;
  return make_error(
      ErrorKind::damaged, "the shard of rank {} is missing from {}", shard.rank,
      store.tier(store.roles().back()).locate(write_folder(shard.series, shard.write)));
}

bool have_same_contents(const Manifest& one, const Manifest& other) {
  const auto same_region = [](const StoredRegion& a, const StoredRegion& b) {
    return a.chunk_size == b.chunk_size && *a.info == *b.info;
  };
  return std::ranges::equal(one.regions, other.regions, same_region) &&
         std::ranges::equal(one.chunks, other.chunks, {}, key_of, key_of);
}

}  // namespace perdure
