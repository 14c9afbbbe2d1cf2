// Makes, finds and clears staging folders.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/folder.hpp"
#include "base/host.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/gauges.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {
namespace {

std::vector<TierEntry> entries_of(Tier& tier, const std::string& folder) {
  return tier.list(folder).value_or({});
}

bool is_ours(const std::string& folder) {
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid();
}

struct FoundSlot {
  std::string key;
  SlotFile::State state;
  std::optional<ProcessId> maker;  ///< Set for a spare.
};

/// Also lists, deepest first, the folders that it went through.
std::vector<FoundSlot> find_slots(Tier& tier, std::vector<std::string>& folders) {
  std::vector<FoundSlot> slots;
  const auto add = [&](std::string key, std::optional<ProcessId> maker) {
    const auto state = SlotFile::probe(tier.locate(key));
    if (state.ok()) slots.push_back({std::move(key), *state, maker});
  };
  for (const TierEntry& entry : entries_of(tier, "")) {
    if (const auto maker = parse_transient(entry.name, spare_suffix)) add(entry.name, maker);
  }
  for (const Series& series : list_all_series(tier).value_or({})) {
    const SeriesListing listing = list_writes(tier, series).value_or({});
    for (const auto& [write, listed] : listing.writes) {
      for (const std::uint32_t rank : list_shards(tier, series, write).value_or({})) {
        add(shard_key({series, write, rank}, ShardFile::slot), std::nullopt);
      }
      folders.push_back(write_folder(series, write));
    }
    folders.push_back(series_folder(series));
    if (series.owner) folders.push_back(owner_folder(series.owner));
  }
  return slots;
}

/// One that overflowed is not, since what it refers to may be pruned at any time after its flush.
bool is_whole_in_itself(const std::string& path) {
  const auto slot = SlotFile::open(path, SlotFile::Use::reading);
  if (!slot.ok()) return true;
  const auto contents = (*slot)->read_contents(path);
  return !contents.ok() || contents->manifest.packs.empty();
}

std::uint64_t parity_bytes(Tier& tier) {
  std::uint64_t bytes = 0;
  for (const Series& series : list_all_series(tier).value_or({})) {
    const SeriesListing listing = list_writes(tier, series).value_or({});
    for (const auto& [write, listed] : listing.writes) {
      for (const std::string& key : redundancy_files(tier, series, write).value_or({})) {
        if (const auto file = tier.open(key); file.ok()) bytes += (*file)->size();
      }
    }
  }
  return bytes;
}

void reclaim_routed_files(Tier& tier) {
  const std::string folder(routed_folder);
  // It is rarely there, and every node would otherwise list the shared tier.
  if (!tier.exists(folder).value_or(false)) return;
  const std::vector<TierEntry> entries = entries_of(tier, folder);
  for (const TierEntry& entry : entries) {
    const auto maker = parse_transient(entry.name, routed_suffix);
    if (!maker || is_running(*maker).value_or(true)) continue;
    (void)remove_tree(tier.locate(folder + '/' + entry.name));
  }
  (void)tier.remove_folder(folder);
}

void remove_gauges(Tier& tier) {
  for (const TierEntry& entry : entries_of(tier, "")) {
    if (is_gauge_file(entry.name)) (void)tier.remove(entry.name);
  }
}

/// The link and the logged errors only explain what else is there.
void remove_if_nothing_is_left(Tier& tier) {
  const std::vector<TierEntry> entries = entries_of(tier, "");
  if (std::any_of(entries.begin(), entries.end(), [](const TierEntry& entry) {
        return entry.name != store_link && entry.name != events_folder;
      })) {
    return;
  }
  const std::string logs(events_folder);
  for (const TierEntry& entry : entries_of(tier, logs)) {
    if (parse_event_log(entry.name)) (void)tier.remove(logs + '/' + entry.name);
  }
  (void)tier.remove_folder(logs);
  (void)tier.remove(std::string(store_link));
  (void)tier.remove_folder("");
}

/// A link that still led to where a moved store was would let a copy of it take the folder over.
/// It is replaced in one step, since a moved store can't find a folder that has none.
void link_to_store(const std::string& folder, const std::string& target) {
  const std::string link = fmt::format("{}/{}", folder, store_link);
  if (::symlink(target.c_str(), link.c_str()) == 0 || errno != EEXIST) return;
  std::error_code failure;
  if (std::filesystem::read_symlink(link, failure) == target) return;
  const std::string fresh = fmt::format("{}.{:016x}", link, random_id());
  if (::symlink(target.c_str(), fresh.c_str()) != 0) return;
  std::filesystem::rename(fresh, link, failure);
  if (failure) std::filesystem::remove(fresh, failure);
}

}  // namespace

Status make_staging_folder(const Store& store) {
  const StoreAddress& address = store.address();
  const std::string& path = address.staging;
  if (address.staging_is_kept) return make_directories(real_file_system(), path);
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return system_failure("create", path, errno);
  }
  struct stat status {};
  // If it has gone again, another process has just cleared it, and the caller's next step retries.
  if (!is_ours(path) && ::lstat(path.c_str(), &status) == 0 && !is_ours(path)) {
    return Error{ErrorKind::denied, fmt::format("{} is not a folder of this user", path), path};
  }
  link_to_store(path, address.persistent.empty() ? address.scratch : address.persistent);
  return {};
}

std::uint64_t reclaim_staging(const Store& store) {
  for (const Role role : store.roles()) {
    if (role != Role::persistent || !store.has(Role::scratch))
      reclaim_routed_files(store.tier(role));
  }
  if (!store.has(Role::staging)) return 0;
  const bool kept = store.address().staging_is_kept;
  if (!kept && !is_ours(store.address().staging)) return 0;

  Tier& tier = store.tier(Role::staging);
  std::vector<std::string> folders;
  std::uint64_t freed = 0;
  bool in_use = false;
  for (const FoundSlot& slot : find_slots(tier, folders)) {
    in_use |= slot.state.owned || slot.state.flushing;
    // A spare is empty until its maker has locked it.
    const bool wanted =
        slot.maker ? slot.state.size == 0 && is_running(*slot.maker).value_or(true)
                   : !slot.state.flushed || slot.state.flushing ||
                         (kept && (slot.state.owned || is_whole_in_itself(tier.locate(slot.key))));
    if (!wanted && !slot.state.owned && tier.remove(slot.key).ok()) freed += slot.state.size;
  }
  for (const std::string& folder : folders) (void)tier.remove_folder(folder);
  if (!in_use) remove_gauges(tier);
  if (!kept) remove_if_nothing_is_left(tier);
  return freed;
}

std::vector<StagingFolder> list_staging_folders(const std::string& staging_dir) {
  std::vector<StagingFolder> found;
  for (const DirectoryEntry& entry : real_file_system().list(staging_dir).value_or({})) {
    StagingFolder folder{staging_dir + '/' + entry.name};
    if (!parse_staging_folder(entry.name, ::geteuid()) || !is_ours(folder.path)) continue;
    std::error_code no_link;
    folder.store =
        std::filesystem::read_symlink(std::filesystem::path(folder.path) / store_link, no_link);

    const Store store({.staging = folder.path});
    folder.bytes = parity_bytes(store.tier(Role::staging));
    std::vector<std::string> unused;
    for (const FoundSlot& slot : find_slots(store.tier(Role::staging), unused)) {
      folder.bytes += slot.state.size;
      folder.in_use |= slot.state.owned || slot.state.flushing;
    }
    found.push_back(std::move(folder));
  }
  return found;
}

}  // namespace perdure
