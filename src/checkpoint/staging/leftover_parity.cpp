#include "checkpoint/staging/leftover_parity.hpp"

#include <algorithm>

#include "storage/format/parity.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/listing.hpp"

namespace perdure {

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
  if (!store.has(Role::staging) || store.address().staging_is_kept) return;
  Tier& tier = store.tier(Role::staging);
  const SeriesListing listing = list_writes(tier, series).value_or({});
  for (const auto& [write, listed] : listing.writes) {
    const auto keys = redundancy_files(tier, series, write);
    if (keys.ok() && !keys->empty() && unwanted(write)) (void)remove_parity(tier, series, write);
  }
}

void drop_needless_parity(const Store& store, const Series& series,
                          const std::optional<WriteId>& durable) {
  if (!store.is_shared(store.lowest())) return;
  Tier& lowest = store.tier(store.lowest());
  std::optional<WriteId> newest = durable;
  const auto is_whole = [&](const WriteId& write) {
    return may_list_shared(store, write.ranks)
               ? list_shards(lowest, series, write).value_or({}).size() == write.ranks
               : lowest.exists(record_key(series, write, Record::commit)).value_or(false);
  };
  const auto has_caught_up = [&](const WriteId& write) {
    if (!durable && is_whole(write)) newest = std::max(newest, std::optional(write));
    return write <= newest;
  };
  drop_staged_parity(store, series, has_caught_up);
  if (newest != durable) drop_needless_parity(store, series, newest);
}

}  // namespace perdure
