#include "storage/store/repair.hpp"

#include <algorithm>

#include "storage/store/chunk_encoder.hpp"
#include "storage/store/copy_check.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/records.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure {
namespace {

Result<bool> hold_sound_pack(const Store& store, const ShardId& shard, Holds& holds) {
  for (const Role role : store.roles()) {
    if (role == Role::staging) continue;
    PERDURE_ASSIGN(const bool there, store.tier(role).exists(shard_key(shard, ShardFile::pack)));
    if (!there) continue;
    PERDURE_ASSIGN(const bool held, holds.hold_for_reading(role, shard.series, shard.write));
    if (held && check_copy(store, role, shard).is_sound()) return true;
  }
  return false;
}

Status drop_file(const Store& store, Role role, const ShardId& shard, ShardFile kind,
                 Holds& holds) {
  Tier& tier = store.tier(role);
  const std::string key = shard_key(shard, kind);
  if (kind == ShardFile::slot) {
    const SlotFile::State slot = SlotFile::probe(tier.locate(key)).value_or({});
    if (slot.owned || slot.flushing) {
      return make_error(ErrorKind::busy,
                        "cannot drop {}: a running job owns it, and will reuse it by itself",
                        tier.locate(key));
    }
  }
  PERDURE_ASSIGN(const bool needless, hold_sound_pack(store, shard, holds));
  if (!needless) {
    return make_error(ErrorKind::damaged, "cannot drop {}: no tier has a sound copy of its shard",
                      tier.locate(key));
  }
  if (kind == ShardFile::slot) {
    PERDURE_TRY(tier.remove(record_key(shard.series, shard.write, Record::commit)));
  }
  PERDURE_TRY(tier.remove(key));
  return tier.remove_folder(write_folder(shard.series, shard.write));
}

Status rewrite_record(Tier& tier, const Series& series, const WriteId& write, Record kind) {
  // Someone may have unpinned or pruned it since it was found damaged.
  PERDURE_ASSIGN(const bool there, tier.exists(record_key(series, write, kind)));
  return there ? put_record(tier, series, write, kind) : Status{};
}

/// As one pack, from whichever copy of each chunk is sound.
Status rewrite_shard(const Store& store, ShardReader& source, Role target) {
  Manifest manifest = source.manifest();
  manifest.packs.clear();
  PERDURE_ASSIGN(PackWriter writer,
                 PackWriter::begin(store.tier(target), shard_key(manifest.shard, ShardFile::pack),
                                   manifest.raw_bytes()));
  ChunkEncoder encoder(store, target, manifest.transforms, {});
  Bytes buffer;
  EncodedChunk encoded;
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    PERDURE_ASSIGN(const ByteView bytes, source.read_chunk(index, buffer));
    PERDURE_TRY(encoder.encode(*manifest.region_of(index).info, bytes, hash_bytes(bytes), encoded));
    PERDURE_ASSIGN(manifest.chunks[index], encoder.write(writer, encoded));
  }
  return writer.finish({&manifest, 1});
}

}  // namespace

std::vector<RepairStep> plan_repair(const Verdict& verdict) {
  std::vector<RepairStep> steps;
  for (const Finding& finding : verdict.findings) {
    if (finding.fault == Fault::unreadable) continue;
    if (!finding.file) {
      steps.push_back({Remedy::rewrite_record, finding});
    } else if (!verdict.lost_ranks.contains(finding.file->rank)) {
      const bool is_pack = finding.file->kind == ShardFile::pack;
      steps.push_back({is_pack ? Remedy::rewrite_pack : Remedy::drop_file, finding});
    }
  }
  // A file that is to be dropped may have the only sound copy of a chunk until then.
  std::ranges::stable_sort(steps, {}, &RepairStep::remedy);
  return steps;
}

Status repair(const Store& store, const Series& series, const WriteId& write,
              const RepairStep& step) {
  const Finding& finding = step.finding;
  Holds holds(store);
  PERDURE_ASSIGN(const bool held, holds.hold_for_reading(finding.role, series, write));
  if (!held) return {};  // It is being deleted.
  if (!finding.file) return rewrite_record(store.tier(finding.role), series, write, finding.record);

  const ShardId shard{series, write, finding.file->rank};
  if (step.remedy == Remedy::drop_file) {
    return drop_file(store, finding.role, shard, finding.file->kind, holds);
  }
  PERDURE_ASSIGN(const auto reader, ShardReader::open(store, shard));
  return rewrite_shard(store, *reader, finding.role);
}

}  // namespace perdure
