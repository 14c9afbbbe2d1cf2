#include "storage/store/verify.hpp"

#include <algorithm>
#include <cerrno>

#include "storage/store/copy_check.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// The chunks of one shard that are sound in any copy.
class Coverage {
 public:
  void add(const CopyCheck& copy) {
    if (!copy.has_manifest) return;
    if (!has_manifest_) sound_ = copy.sound_chunks;
    has_manifest_ = true;
    if (copy.sound_chunks.size() != sound_.size()) return;
    for (std::size_t i = 0; i < sound_.size(); ++i) sound_[i] = sound_[i] || copy.sound_chunks[i];
  }

  bool is_whole() const {
    return has_manifest_ && std::count(sound_.begin(), sound_.end(), false) == 0;
  }

 private:
  bool has_manifest_ = false;
  std::vector<bool> sound_;
};

/// Holds the write on the tiers that have anything of it and aren't deleting it, and returns them.
Result<std::vector<Role>> hold_write(const Store& store, const CatalogueEntry& entry,
                                     std::optional<Role> only_tier, Holds& holds) {
  std::vector<Role> roles;
  for (const Role role : store.roles()) {
    if (only_tier && role != *only_tier) continue;
    Tier& tier = store.tier(role);
    PERDURE_ASSIGN(const auto files, list_shard_files(tier, entry.series, entry.write));
    PERDURE_ASSIGN(const bool has_record,
                   tier.exists(record_key(entry.series, entry.write, Record::commit)));
    if (files.empty() && !has_record) continue;
    PERDURE_ASSIGN(const bool held, holds.hold_for_reading(role, entry.series, entry.write));
    if (held) roles.push_back(role);
  }
  return roles;
}

/// Returns whether the tier records the write as complete.
bool check_records(const Store& store, Role role, const CatalogueEntry& entry, Verdict& verdict) {
  bool committed = false;
  for (const Record kind : {Record::commit, Record::pin}) {
    const Status status = check_record(store.tier(role), entry.series, entry.write, kind);
    if (status.is(ErrorKind::not_found)) continue;
    committed |= kind == Record::commit;
    if (status.ok()) continue;
    verdict.findings.push_back(
        {.fault = fault_of(status.error()),
         .role = role,
         .write = entry.write,
         .record = kind,
         .path = store.tier(role).locate(record_key(entry.series, entry.write, kind)),
         .message = status.error().message});
  }
  return committed;
}

Finding missing_pack(const Store& store, Role role, const ShardId& shard) {
  const std::string path = store.tier(role).locate(shard_key(shard, ShardFile::pack));
  return {.fault = Fault::missing,
          .role = role,
          .write = shard.write,
          .rank = shard.rank,
          .file = ShardFileName{shard.rank, ShardFile::pack},
          .path = path,
          .message = path + " is missing"};
}

/// Several copies, and the ranks of an aggregated pack, may run into the same file.
void add_once(Verdict& verdict, Finding finding) {
  const auto known = std::ranges::find(verdict.findings, finding.path, &Finding::path);
  if (known == verdict.findings.end()) return verdict.findings.push_back(std::move(finding));
  for (std::string& region : finding.regions) {
    if (std::ranges::count(known->regions, region) == 0)
      known->regions.push_back(std::move(region));
  }
}

struct Tiers {
  std::vector<Role> held;
  /// Those that must have every shard. A local tier's record says nothing of which ranks belong on
  /// this node.
  std::set<Role> promising;
};

void check_shard(const Store& store, const ShardId& shard, const Tiers& tiers,
                 CheckedPacks& checked, const OnProgress& on_progress, Verdict& verdict) {
  Coverage coverage;
  double tiers_done = 0;
  for (const Role role : tiers.held) {
    CopyCheck copy = check_copy(store, role, shard, checked, [&](double fraction) {
      on_progress((tiers_done + fraction) / static_cast<double>(tiers.held.size()));
    });
    ++tiers_done;
    coverage.add(copy);
    verdict.copies += copy.found ? 1 : 0;
    verdict.bytes_read += copy.bytes_read;
    if (!copy.found && tiers.promising.contains(role)) {
      copy.findings.push_back(missing_pack(store, role, shard));
    }
    for (Finding& finding : copy.findings) add_once(verdict, std::move(finding));
  }
  if (!coverage.is_whole()) verdict.lost_ranks.insert(shard.rank);
}

}  // namespace

Fault fault_of(const Error& error) {
  if (error.kind == ErrorKind::not_found) return Fault::missing;
  const bool is_bad_medium = error.system_error == EIO || error.system_error == EBADMSG;
  return error.kind == ErrorKind::damaged || is_bad_medium ? Fault::damaged : Fault::unreadable;
}

Result<Verdict> verify_write(const Store& store, const CatalogueEntry& entry,
                             const VerifyOptions& options) {
  Holds holds(store);
  Tiers tiers;
  PERDURE_ASSIGN(tiers.held, hold_write(store, entry, options.only_tier, holds));
  Verdict verdict;
  for (const Role role : tiers.held) {
    const bool committed = check_records(store, role, entry, verdict);
    if (committed && store.is_shared(role)) tiers.promising.insert(role);
  }
  CheckedPacks only_here;
  CheckedPacks& checked = options.checked != nullptr ? *options.checked : only_here;
  checked.begin_write();
  for (std::uint32_t rank = 0; rank < entry.write.ranks; ++rank) {
    const auto on_progress = [&](double fraction) {
      if (options.on_progress) options.on_progress((rank + fraction) / entry.write.ranks);
    };
    check_shard(store, {entry.series, entry.write, rank}, tiers, checked, on_progress, verdict);
  }
  // Shards that nothing vouches for go whenever they are superseded, even while we look.
  verdict.present = verdict.lost_ranks.empty() || !verdict.findings.empty();
  return verdict;
}

}  // namespace perdure
