#include "checkpoint/redundancy/homecoming.hpp"

#include <algorithm>
#include <cstring>

#include "base/threads.hpp"
#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/staging/budget.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "checkpoint/staging/staging_memory.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/flush.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

Status fill_slot(const Store& store, SlotFile& slot, ShardReader& reader, Manifest manifest,
                 std::size_t threads) {
  std::uint64_t end = SlotFile::data_offset;
  for (Chunk& chunk : manifest.chunks) chunk.offset = std::exchange(end, end + chunk.raw_size);
  const Bytes encoded = encode(manifest);
  const std::uint64_t size = SlotFile::size_for(end, encoded, manifest.chunks.size());
  PERDURE_ASSIGN(const VolumeFacts volume, store.tier(Role::staging).facts());
  if (size > obtainable_staging(volume, memory_facts()) / store.address().node_ranks.size()) {
    return make_error(ErrorKind::no_space, "there is too little memory for {}",
                      store.address().staging);
  }
  PERDURE_TRY(slot.grow(size));
  std::vector<Bytes> buffers(threads);
  PERDURE_TRY(parallel_for(
      manifest.chunks.size(), threads, [&](std::size_t index, std::size_t thread) -> Status {
        PERDURE_ASSIGN(const ByteView bytes, reader.read_chunk(index, buffers[thread]));
        std::memcpy(slot.memory().data() + manifest.chunks[index].offset, bytes.data(),
                    bytes.size());
        return {};
      }));
  slot.finish(end, encoded, manifest.chunks.size());
  slot.store_hashes(manifest);
  return {};
}

Status store_in_slot(const Store& store, ShardReader& reader, Manifest manifest,
                     std::size_t threads) {
  Tier& tier = store.tier(Role::staging);
  const std::string spare = transient_name(this_process(), random_id(), spare_suffix);
  const std::string path = tier.locate(shard_key(manifest.shard, ShardFile::slot));
  PERDURE_TRY(make_staging_folder(store));
  PERDURE_ASSIGN(const auto slot, SlotFile::create(tier.locate(spare)));
  Status stored = fill_slot(store, *slot, reader, std::move(manifest), threads);
  if (stored.ok()) stored = name_slot(tier.locate(spare), path);
  if (!stored.ok()) (void)tier.remove(spare);
  return stored;
}

}  // namespace

bool is_at_home(const Store& store, const ShardId& shard) {
  return std::ranges::any_of(store.roles(), [&](Role role) {
    return !store.is_shared(role) && has_shard(store, role, shard).value_or(false) &&
           !is_retired(store.tier(role), shard.series, shard.write);
  });
}

Status bring_home(const Store& store, ShardReader& reader, std::size_t threads) {
  const std::optional<Role> role = parity_role(store);
  if (!role) return Error{ErrorKind::no_space, "this node has neither staging nor scratch"};
  PERDURE_ASSIGN(Manifest manifest, decode_manifest(image_manifest(reader.manifest()), ""));
  if (role == Role::staging) return store_in_slot(store, reader, std::move(manifest), threads);

  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    manifest.chunks[index].offset = index;
  }
  Bytes buffer;
  std::mutex one_at_a_time;
  const auto source = ShardCopy::from_elsewhere(
      store, std::move(manifest), "", [&](const Chunk& chunk, MutableBytes into) -> Status {
        const std::lock_guard lock(one_at_a_time);
        PERDURE_ASSIGN(const ByteView bytes, reader.read_chunk(chunk.offset, buffer));
        std::ranges::copy(bytes, into.begin());
        return {};
      });
  return copy_shard(store, *source, *role);
}

}  // namespace perdure
