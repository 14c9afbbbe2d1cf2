#include "storage/store/verify.hpp"

#include <algorithm>
#include <cerrno>

#include "storage/store/copy_check.hpp"
#include "storage/store/holds.hpp"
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
    PERDURE_ASSIGN(const bool has_folder, tier.exists(write_folder(entry.series, entry.write)));
    PERDURE_ASSIGN(const bool has_record,
                   tier.exists(record_key(entry.series, entry.write, Record::commit)));
    if (!has_folder && !has_record) continue;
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
         .record = kind,
         .path = store.tier(role).locate(record_key(entry.series, entry.write, kind)),
         .message = status.error().message});
  }
  return committed;
}

Finding missing_pack(const Store& store, const ShardId& shard) {
  const std::string path = store.tier(Role::persistent).locate(shard_key(shard, ShardFile::pack));
  return {.fault = Fault::missing,
          .file = ShardFileName{shard.rank, ShardFile::pack},
          .path = path,
          .message = path + " is missing"};
}

/// A local tier's record says nothing of which ranks belong on this node, so only the persistent
/// tier can be `promised` every shard.
void check_shard(const Store& store, const ShardId& shard, const std::vector<Role>& roles,
                 bool promised, const OnProgress& on_progress, Verdict& verdict) {
  Coverage coverage;
  std::set<std::string> reported;
  double tiers_done = 0;
  for (const Role role : roles) {
    CopyCheck copy = check_copy(store, role, shard, [&](double fraction) {
      on_progress((tiers_done + fraction) / static_cast<double>(roles.size()));
    });
    ++tiers_done;
    coverage.add(copy);
    verdict.copies += copy.found ? 1 : 0;
    verdict.bytes_read += copy.bytes_read;
    if (!copy.found && promised && role == Role::persistent) {
      copy.findings.push_back(missing_pack(store, shard));
    }
    for (Finding& finding : copy.findings) {
      if (reported.insert(finding.path).second) verdict.findings.push_back(std::move(finding));
    }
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
  PERDURE_ASSIGN(const std::vector<Role> roles, hold_write(store, entry, options.only_tier, holds));
  Verdict verdict;
  bool promised = false;
  for (const Role role : roles) {
    promised |= check_records(store, role, entry, verdict) && role == Role::persistent;
  }
  for (std::uint32_t rank = 0; rank < entry.write.ranks; ++rank) {
    const auto on_progress = [&](double fraction) {
      if (options.on_progress) options.on_progress((rank + fraction) / entry.write.ranks);
    };
    check_shard(store, {entry.series, entry.write, rank}, roles, promised, on_progress, verdict);
  }
  // Shards that nothing vouches for go whenever they are superseded, even while we look.
  verdict.present = verdict.lost_ranks.empty() || !verdict.findings.empty();
  return verdict;
}

}  // namespace perdure
