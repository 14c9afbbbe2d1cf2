#include "storage/store/repack.hpp"

#include <algorithm>
#include <unordered_set>

#include "storage/format/envelope.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/pack_reader.hpp"
#include "storage/store/pack_writer.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// False if someone else has replaced the pack meanwhile, and `not_found` if it has been deleted.
Result<bool> rewrite(Tier& tier, const Series& series, const Repack& repack, PackReader& old,
                     ChunkList live) {
  const std::string key = pack_key(series, repack.pack);
  PERDURE_ASSIGN(PackWriter pack, PackWriter::begin(tier, key, repacked_size(live)));
  Bytes buffer;
  for (Chunk& chunk : live.chunks) {
    buffer.resize(chunk.stored_size);
    PERDURE_ASSIGN(const bool sound, old.read(chunk, buffer));
    if (!sound) return damage(old.path(), "a chunk that a version needs fails its checksum");
    PERDURE_ASSIGN(chunk.offset, pack.add(buffer, /*stable=*/false));
    if (repack.on_progress) repack.on_progress();
  }
  const auto now = tier.open(key);
  PERDURE_TRY(now);
  if ((*now)->size() != old.size()) return false;
  PERDURE_TRY(pack.finish({}, live));

  // A prune that has deleted the pack meanwhile looks into the folder once more before it takes the
  // mark away. Without a mark, the pack would pass for a version.
  const WriteId write = parse_pack_reference(repack.pack).value_or(PackName{}).write;
  PERDURE_ASSIGN(const bool marked, tier.exists(record_key(series, write, Record::mark)));
  if (!marked) PERDURE_TRY(put_record(tier, series, write, Record::mark));
  return true;
}

Result<std::uint64_t> try_repack(Tier& tier, const Series& series, const Repack& repack) {
  PERDURE_ASSIGN(const auto old, PackReader::open(tier, pack_key(series, repack.pack)));
  const auto is_small = [&](std::uint64_t size) {
    return static_cast<double>(size) < repack.below_share * static_cast<double>(old->size());
  };
  std::uint64_t needed_bytes = 0;
  for (const auto& [key, size] : *repack.needed) needed_bytes += size;
  if (!is_small(needed_bytes)) return 0;

  PERDURE_ASSIGN(const PackIndex index, old->read_index());
  ChunkList live = live_chunks(index, *repack.needed);
  const std::uint64_t size = repacked_size(live);
  if (!is_small(size)) return 0;
  if (repack.dry_run) return old->size() - size;
  PERDURE_ASSIGN(const bool replaced, rewrite(tier, series, repack, *old, std::move(live)));
  return replaced ? old->size() - size : 0;
}

}  // namespace

ChunkList live_chunks(const PackIndex& index, const NeededChunks& needed) {
  ChunkList live;
  std::unordered_set<ChunkKey, ChunkKey::Hasher> taken;
  for (const ChunkList* list : index.lists()) {
    for (const Chunk& chunk : list->chunks) {
      if (!chunk.is_own() || !needed.contains(key_of(chunk))) continue;
      if (!taken.insert(key_of(chunk)).second) continue;
      live.chunks.push_back(chunk);
      if (chunk.transformed) live.transforms = list->transforms;
    }
  }
  std::ranges::sort(live.chunks, {}, &Chunk::offset);
  return live;
}

std::uint64_t repacked_size(ChunkList live) {
  std::uint64_t size = pack_header_size;
  for (Chunk& chunk : live.chunks) chunk.offset = std::exchange(size, size + chunk.stored_size);
  return size + pack_tail({}, live).size();
}

Result<std::uint64_t> repack_if_sparse(Tier& tier, const Series& series, const Repack& repack) {
  Result<std::uint64_t> freed = try_repack(tier, series, repack);
  if (freed.is(ErrorKind::not_found)) return 0;
  if (freed.is(ErrorKind::damaged) && !repack.dry_run) (void)note_damage(tier, series, repack.pack);
  return freed;
}

}  // namespace perdure
