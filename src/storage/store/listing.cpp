#include "storage/store/listing.hpp"

#include <algorithm>

#include "storage/format/envelope.hpp"
#include "storage/store/standing.hpp"

namespace perdure {

bool SeriesListing::may_pass_over(const WriteId& write) const {
  const auto found = notes.find(write);
  return found != notes.end() && standing_of(found->second, WallTime::max()).is_passed_over();
}

std::uint64_t SeriesListing::highest_generation() const {
  std::uint64_t highest = writes.empty() ? 0 : writes.rbegin()->first.attempt.generation;
  for (const HoldName& hold : holds) highest = std::max(highest, hold.attempt.generation);
  return highest;
}

std::optional<WriteId> SeriesListing::newest_committed() const {
  for (auto entry = writes.rbegin(); entry != writes.rend(); ++entry) {
    if (entry->second.committed && !entry->second.marked && !may_pass_over(entry->first)) {
      return entry->first;
    }
  }
  return std::nullopt;
}

Result<std::vector<Series>> list_series(Tier& tier, std::optional<std::uint32_t> owner) {
  PERDURE_ASSIGN(const auto entries, tier.list(owner_folder(owner)));
  std::vector<Series> found;
  for (const TierEntry& entry : entries) {
    auto name = parse_series_folder(entry.name);
    if (name && entry.is_folder) found.push_back({std::move(*name), owner});
  }
  return found;
}

Result<std::vector<Series>> list_all_series(Tier& tier) {
  PERDURE_ASSIGN(std::vector<Series> found, list_series(tier, std::nullopt));
  PERDURE_ASSIGN(const auto entries, tier.list(""));
  for (const TierEntry& entry : entries) {
    const auto owner = parse_owner_folder(entry.name);
    if (!owner || !entry.is_folder) continue;
    PERDURE_ASSIGN(const auto owned, list_series(tier, owner));
    found.insert(found.end(), owned.begin(), owned.end());
  }
  return found;
}

Result<SeriesListing> list_writes(Tier& tier, const Series& series) {
  const std::string folder = series_folder(series);
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  SeriesListing listing;
  for (const TierEntry& entry : entries) {
    if (std::string_view feature = entry.name; feature.ends_with(needs_suffix)) {
      feature.remove_suffix(needs_suffix.size());
      return too_new(tier.locate(folder), fmt::format("the feature \"{}\"", feature));
    }
    if (entry.name == prints_folder_name) {
      listing.has_prints = entry.is_folder;
    } else if (const auto write = parse_write(entry.name)) {
      listing.writes[*write].has_folder = true;
    } else if (const auto record = parse_record(entry.name)) {
      WriteListing& listed = listing.writes[record->write];
      listed.committed |= record->kind == Record::commit;
      listed.marked |= record->kind == Record::mark;
      listed.pinned |= record->kind == Record::pin;
    } else if (const auto hold = parse_hold(entry.name)) {
      listing.holds.push_back(*hold);
    } else if (const auto note = parse_standing(entry.name)) {
      listing.notes[note->write].push_back(*note);
    } else if (const auto unfinished_note = parse_standing(entry.unfinished_name)) {
      listing.unfinished.emplace(unfinished_note->write, folder + '/' + entry.name);
    } else if (const auto unfinished = parse_record(entry.unfinished_name)) {
      listing.unfinished.emplace(unfinished->write, folder + '/' + entry.name);
    } else if (const auto unfinished_hold = parse_hold(entry.unfinished_name)) {
      listing.unfinished_holds.emplace_back(*unfinished_hold, folder + '/' + entry.name);
    }
  }
  // A pruner that finds a pin takes its mark back, unless it dies first.
  for (auto& [write, listed] : listing.writes) listed.marked &= !listed.pinned;
  return listing;
}

Result<std::vector<ShardFileName>> list_shard_files(Tier& tier, const Series& series,
                                                    const WriteId& write) {
  PERDURE_ASSIGN(const auto entries, tier.list(write_folder(series, write)));
  std::vector<ShardFileName> files;
  for (const TierEntry& entry : entries) {
    if (auto file = parse_shard_file(entry.name)) files.push_back(*std::move(file));
  }
  return files;
}

Result<std::set<std::uint32_t>> list_shards(Tier& tier, const Series& series,
                                            const WriteId& write) {
  PERDURE_ASSIGN(const auto files, list_shard_files(tier, series, write));
  std::set<std::uint32_t> ranks;
  for (const ShardFileName& file : files) {
    if (file.kind == ShardFile::part) continue;
    for (const std::uint32_t rank : file.ranks()) {
      if (rank < write.ranks) ranks.insert(rank);
    }
  }
  return ranks;
}

}  // namespace perdure
