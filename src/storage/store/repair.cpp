#include "storage/store/repair.hpp"

#include <algorithm>

#include "storage/store/copy_check.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/mend.hpp"
#include "storage/store/records.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

Result<bool> hold_sound_pack(const Store& store, const ShardId& shard, Holds& holds) {
  for (const Role role : store.roles()) {
    if (role == Role::staging) continue;
    PERDURE_ASSIGN(const bool there, has_shard(store, role, shard));
    if (!there) continue;
    PERDURE_ASSIGN(const bool held, holds.hold_for_reading(role, shard.series, shard.write));
    CheckedPacks checked;
    if (held && check_copy(store, role, shard, checked).is_sound()) return true;
  }
  return false;
}

Status drop_slot(const Store& store, const ShardId& shard, Holds& holds) {
  Tier& tier = store.tier(Role::staging);
  const std::string key = shard_key(shard, ShardFile::slot);
  const SlotFile::State slot = SlotFile::probe(tier.locate(key)).value_or({});
  if (slot.owned || slot.flushing) {
    return make_error(ErrorKind::busy,
                      "cannot drop {}: a running job owns it, and will reuse it by itself",
                      tier.locate(key));
  }
  PERDURE_ASSIGN(const bool needless, hold_sound_pack(store, shard, holds));
  if (!needless) {
    return make_error(ErrorKind::damaged, "cannot drop {}: no tier has a sound copy of its shard",
                      tier.locate(key));
  }
  PERDURE_TRY(tier.remove(record_key(shard.series, shard.write, Record::commit)));
  PERDURE_TRY(tier.remove(key));
  return tier.remove_folder(write_folder(shard.series, shard.write));
}

Status rewrite_record(Tier& tier, const Series& series, const WriteId& write, Record kind) {
  // Someone may have unpinned or pruned it since it was found damaged.
  PERDURE_ASSIGN(const bool there, tier.exists(record_key(series, write, kind)));
  return there ? put_record(tier, series, write, kind) : Status{};
}

}  // namespace

std::vector<RepairStep> plan_repair(const Verdict& verdict) {
  std::vector<RepairStep> steps;
  for (const Finding& finding : verdict.findings) {
    if (finding.fault == Fault::unreadable) continue;
    if (!finding.file) {
      steps.push_back({Remedy::rewrite_record, finding});
    } else if (finding.file->kind != ShardFile::slot) {
      steps.push_back({Remedy::rewrite_pack, finding});
    } else if (!verdict.lost_ranks.contains(finding.rank)) {
      steps.push_back({Remedy::drop_file, finding});
    }
  }
  // A file that is to be dropped may have the only sound copy of a chunk until then.
  std::ranges::stable_sort(steps, {}, &RepairStep::remedy);
  return steps;
}

Status repair(const Store& store, const Series& series, const WriteId& write,
              const RepairStep& step, DryRun dry_run) {
  const Finding& finding = step.finding;
  Holds holds(store);
  PERDURE_ASSIGN(const bool held, holds.hold_for_reading(finding.role, series, write));
  if (!held) return {};  // It is being deleted.
  const ShardId shard{series, write, finding.rank};
  if (finding.file && step.remedy == Remedy::rewrite_pack) {
    return mend_pack(store, {finding.role, series, {finding.write, *finding.file}, shard}, dry_run);
  }
  if (dry_run == DryRun::yes) return {};
  if (step.remedy == Remedy::drop_file) return drop_slot(store, shard, holds);
  return rewrite_record(store.tier(finding.role), series, write, finding.record);
}

}  // namespace perdure
