#include "checkpoint/staging/leftover_parity.hpp"

#include <algorithm>

#include "storage/format/parity.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

constexpr Duration first_pause = std::chrono::milliseconds(250);
constexpr Duration last_pause = std::chrono::seconds(2);

std::vector<WriteId> list_staged_parity(const Store& store, const Series& series) {
  std::vector<WriteId> writes;
  if (!store.has(Role::staging) || store.address().staging_is_kept) return writes;
  Tier& tier = store.tier(Role::staging);
  const SeriesListing listing = list_writes(tier, series).value_or({});
  for (const auto& [write, listed] : listing.writes) {
    if (!redundancy_files(tier, series, write).value_or({}).empty()) writes.push_back(write);
  }
  return writes;
}

/// Rank 0's node records what it finds, for those that may not list.
bool is_whole_on_lowest(const Store& store, const Series& series, const WriteId& write) {
  Tier& lowest = store.tier(store.lowest());
  const bool is_recorded = lowest.exists(record_key(series, write, Record::commit)).value_or(false);
  if (!may_list_shared(store, write.ranks)) return is_recorded;
  if (list_shards(lowest, series, write).value_or({}).size() != write.ranks) return false;
  const std::vector<std::uint32_t>& here = store.address().node_ranks;
  if (!is_recorded && !here.empty() && here.front() == 0) {
    (void)commit_write(store, store.lowest(), series, write);
  }
  return true;
}

}  // namespace

Result<std::vector<std::string>> redundancy_files(Tier& tier, const Series& series,
                                                  const WriteId& write,
                                                  std::optional<std::uint32_t> holder) {
  const std::string folder = write_folder(series, write);
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  std::vector<std::string> keys;
  for (const TierEntry& entry : entries) {
    const std::string& name = entry.unfinished_name.empty() ? entry.name : entry.unfinished_name;
    const std::optional<ParityName> parity = parse_parity_file(name);
    if (parity ? !holder || parity->holder == holder : is_redundancy_file(name)) {
      keys.push_back(folder + '/' + entry.name);
    }
  }
  return keys;
}

Status remove_parity(Tier& tier, const Series& series, const WriteId& write,
                     std::optional<std::uint32_t> holder) {
  PERDURE_ASSIGN(const auto keys, redundancy_files(tier, series, write, holder));
  for (const std::string& key : keys) PERDURE_TRY(tier.remove(key));
  return keys.empty() ? Status{} : tier.remove_folder(write_folder(series, write));
}

void drop_staged_parity(const Store& store, const Series& series,
                        const std::function<bool(const WriteId&)>& unwanted) {
  for (const WriteId& write : list_staged_parity(store, series)) {
    if (unwanted(write)) (void)remove_parity(store.tier(Role::staging), series, write);
  }
}

void drop_needless_parity(const Store& store, const Series& series,
                          const std::optional<WriteId>& durable) {
  if (!store.is_shared(store.lowest())) return;
  std::optional<WriteId> newest = durable;
  const auto has_caught_up = [&](const WriteId& write) {
    if (!durable && is_whole_on_lowest(store, series, write)) {
      newest = std::max(newest, std::optional(write));
    }
    return write <= newest;
  };
  drop_staged_parity(store, series, has_caught_up);
  if (newest != durable) drop_needless_parity(store, series, newest);
}

void drop_parity_as_others_finish(const Store& store, const std::vector<Series>& series) {
  if (!store.is_shared(store.lowest())) return;
  const auto has_parity = [&](const Series& one) {
    return !list_staged_parity(store, one).empty();
  };
  for (Duration pause = first_pause; pause <= last_pause && std::ranges::any_of(series, has_parity);
       pause *= 2) {
    store.clock().sleep(pause);
    for (const Series& one : series) drop_needless_parity(store, one, std::nullopt);
  }
}

}  // namespace perdure
