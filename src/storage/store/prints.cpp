#include "storage/store/prints.hpp"

#include <algorithm>
#include <set>

#include "storage/format/envelope.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"

namespace perdure {

Result<std::vector<WriteId>> list_printed_writes(Tier& tier, const Series& series) {
  PERDURE_ASSIGN(const auto entries, tier.list(prints_folder(series)));
  std::vector<WriteId> writes;
  for (const TierEntry& entry : entries) {
    const std::optional<WriteId> write = parse_write(entry.name);
    if (write && entry.is_folder) writes.push_back(*write);
  }
  std::ranges::sort(writes);
  return writes;
}

Result<std::vector<WriteId>> list_printed_writes(const Store& store, const Series& series) {
  std::set<WriteId> all;
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const auto writes, list_printed_writes(store.tier(role), series));
    all.insert(writes.begin(), writes.end());
  }
  return std::vector<WriteId>(all.begin(), all.end());
}

Result<std::vector<ShardFileName>> list_print_files(Tier& tier, const Series& series,
                                                    const WriteId& write) {
  PERDURE_ASSIGN(const auto entries, tier.list(prints_folder(series, write)));
  std::vector<ShardFileName> files;
  for (const TierEntry& entry : entries) {
    std::optional<ShardFileName> file = parse_prints_file(entry.name);
    if (file && file->ranks().back() < write.ranks) files.push_back(*std::move(file));
  }
  std::ranges::sort(files, [](const ShardFileName& a, const ShardFileName& b) {
    return std::pair(b.other_ranks.size(), a.rank) < std::pair(a.other_ranks.size(), b.rank);
  });
  return files;
}

Result<PrintedWrite> find_prints(const Store& store, const Series& series, const WriteId& write) {
  PrintedWrite printed{write};
  // The lowest tier first, since that is where they are taken anew.
  for (auto role = store.roles().rbegin(); role != store.roles().rend(); ++role) {
    PERDURE_ASSIGN(const auto files, list_print_files(store.tier(*role), series, write));
    for (const ShardFileName& file : files) {
      bool is_used = false;
      for (const std::uint32_t rank : file.ranks()) {
        is_used |= printed.file_of_rank.try_emplace(rank, printed.files.size()).second;
      }
      if (is_used) printed.files.push_back({*role, prints_key(series, write, file), file});
    }
  }
  return printed;
}

Result<std::unique_ptr<PrintFile>> open_prints(const Store& store, const Series& series,
                                               const WriteId& write,
                                               const PrintedWrite::File& file) {
  Tier& tier = store.tier(file.role);
  PERDURE_ASSIGN(auto object, tier.open(file.key));
  PERDURE_ASSIGN(auto prints, PrintFile::open(std::move(object), tier.locate(file.key)));
  std::vector<ShardId> named;
  for (const std::uint32_t rank : file.ranks.ranks()) named.push_back({series, write, rank});
  if (prints->shards() == named) return prints;
  return damage(tier.locate(file.key), "it is of other shards than its name says");
}

Status check_prints(const Store& store, const Series& series, const WriteId& write,
                    const PrintedWrite::File& file) {
  PERDURE_ASSIGN(const auto prints, open_prints(store, series, write, file));
  return check_prints(*prints);
}

std::uint64_t size_of(const Store& store, const PrintedWrite& printed) {
  std::uint64_t bytes = 0;
  for (const PrintedWrite::File& file : printed.files) {
    if (const auto object = store.tier(file.role).open(file.key); object.ok()) {
      bytes += (*object)->size();
    }
  }
  return bytes;
}

Status remove_prints(Tier& tier, const Series& series, const WriteId& write,
                     std::span<const ShardFileName> keep) {
  const std::string folder = prints_folder(series, write);
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  for (const TierEntry& entry : entries) {
    const auto file = parse_prints_file(entry.name);
    if (file ? std::ranges::count(keep, *file) == 0
             : parse_prints_file(entry.unfinished_name).has_value()) {
      PERDURE_TRY(tier.remove(folder + '/' + entry.name));
    }
  }
  PERDURE_TRY(tier.remove_folder(folder));
  return tier.remove_folder(prints_folder(series));
}

Result<std::vector<WriteId>> find_outlived_prints(const Store& store, Role role,
                                                  const Series& series, const WriteId& anchor,
                                                  std::span<const WriteId> doomed) {
  Tier& tier = store.tier(role);
  PERDURE_ASSIGN(std::vector<WriteId> writes, list_printed_writes(tier, series));
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  std::set<Attempt> running;
  for (const HoldName& hold : listing.holds) {
    if (!hold.sequence && is_in_force(hold, store.clock().wall())) running.insert(hold.attempt);
  }
  running.erase(anchor.attempt);
  std::erase_if(writes, [&](const WriteId& write) {
    const auto listed = listing.writes.find(write);
    const bool has_data = listed != listing.writes.end() && !listed->second.marked &&
                          !std::ranges::binary_search(doomed, write);
    return write >= anchor || has_data || running.contains(write.attempt);
  });
  return writes;
}

}  // namespace perdure
