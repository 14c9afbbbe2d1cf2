#include "checkpoint/redundancy/source.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>

#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/redundancy/peer_stream.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {
namespace {

bool is_within(const Store& store, Role role, Reach reach) {
  return reach != Reach::node || !store.is_shared(role);
}

bool lacks_hashes(const Manifest& manifest) {
  return std::ranges::any_of(manifest.chunks,
                             [](const Chunk& chunk) { return chunk.raw_hash == Hash{}; });
}

/// All who hold parity of a shard ask for it at once, and one of them hashes it for the rest.
void hash_slot(const Store& store, const ShardId& shard, const std::function<void()>& on_progress) {
  static std::array<std::mutex, 61> turns;
  std::unique_lock turn(turns[shard.rank % turns.size()], std::defer_lock);
  while (!turn.try_lock()) {
    on_progress();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const auto copy = ShardCopy::open(store, Role::staging, shard);
  if (!copy.ok()) return;
  Bytes unused;
  for (std::size_t index = 0; index < (*copy)->manifest().chunks.size(); ++index) {
    if ((*copy)->is_hashed(index)) continue;
    on_progress();
    (void)(*copy)->read_chunk(index, unused);
  }
  (*copy)->finish_hashing();
}

Result<std::unique_ptr<ChunkStream>> open_image(const Store& store, const ShardId& shard,
                                                Reach reach,
                                                const std::function<void()>& on_progress) {
  const auto is_on = [&](Role role) {
    return is_within(store, role, reach) &&
           has_shard(store, role, shard, Lookup::frugal).value_or(true);
  };
  if (reach != Reach::everywhere && std::ranges::none_of(store.roles(), is_on)) {
    return missing_shard(store, shard);
  }
  PERDURE_ASSIGN(std::shared_ptr<ShardReader> reader, ShardReader::open(store, shard));
  if (lacks_hashes(reader->manifest())) {
    hash_slot(store, shard, on_progress);
    PERDURE_ASSIGN(reader, ShardReader::open(store, shard));
    if (lacks_hashes(reader->manifest())) PERDURE_TRY(reader->check());
  }
  Bytes tail = image_manifest(reader->manifest());
  const Hash identity = hash_bytes(tail);
  return std::make_unique<ChunkStream>(
      reader->manifest().chunks,
      [reader](std::size_t index, Bytes& buffer) { return reader->read_chunk(index, buffer); },
      std::move(tail), identity);
}

Result<std::unique_ptr<ChunkStream>> open_piece(const Store& store, const ParityId& id,
                                                std::uint32_t number, Reach reach) {
  Error failure = system_failure("open", parity_key(id.series, id.write, id.name), ENOENT);
  for (const Role role : store.roles()) {
    if (!is_within(store, role, reach)) continue;
    const auto file = ParityFile::open(store, role, id);
    if (file.ok() && number < (*file)->pieces().size()) return (*file)->stream(number);
    if (!file.ok() && !file.is(ErrorKind::not_found)) failure = file.error();
  }
  return failure;
}

}  // namespace

void encode(Encoder& out, const Addresses& addresses) {
  out.number(addresses.size());
  for (const std::string& address : addresses) out.text(address);
}

Addresses decode_addresses(Decoder& in) {
  Addresses addresses(in.count());
  for (std::string& address : addresses) address = in.text();
  return addresses;
}

Result<std::unique_ptr<ChunkStream>> open_local_stream(const Store& store, const StreamName& name,
                                                       Reach reach,
                                                       const std::function<void()>& on_progress) {
  if (name.parity) {
    return open_piece(store, {name.series, name.write, *name.parity}, name.number, reach);
  }
  return open_image(store, {name.series, name.write, name.number}, reach, on_progress);
}

Result<std::unique_ptr<Stream>> open_stream(const Store& store, const net::Options& options,
                                            const StreamName& name, const Addresses& addresses,
                                            Reach reach) {
  if (!addresses.empty()) {
    return open_peer_stream(*store.environment().network, options, name, addresses, reach);
  }
  PERDURE_ASSIGN(std::unique_ptr<Stream> local, open_local_stream(store, name, reach, [] {}));
  return local;
}

}  // namespace perdure
