#include "storage/store/catalogue.hpp"

#include "storage/format/parity.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/listing.hpp"

namespace perdure {
namespace {

struct Gathered {
  CatalogueEntry entry;
  bool recorded = false;
};

Status gather(const Store& store, Role role, const Series& series,
              std::map<WriteId, Gathered>& writes, std::map<WriteId, Standing>& standings) {
  Tier& tier = store.tier(role);
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
  for (const auto& [write, notes] : listing.notes) {
    standings[write] = std::max(standings[write], standing_of(notes, store.clock().wall()));
  }
  for (const auto& [write, listed] : listing.writes) {
    if (listed.marked) continue;
    PERDURE_ASSIGN(auto ranks, list_shards(tier, series, write));
    bool recorded = listed.committed && store.is_shared(role);
    if (recorded && ranks.size() < write.ranks) {
      // A prune may have begun, or even ended, since the listing.
      PERDURE_ASSIGN(const bool marked, tier.exists(record_key(series, write, Record::mark)));
      PERDURE_ASSIGN(recorded, tier.exists(record_key(series, write, Record::commit)));
      if (marked) continue;
    }
    if (ranks.empty() && !recorded) continue;
    Gathered& gathered = writes.try_emplace(write, Gathered{{series, write}}).first->second;
    gathered.recorded |= recorded;
    gathered.entry.pinned |= listed.pinned;
    gathered.entry.is_redundant |= !store.is_shared(role) && write.ranks > 1 &&
                                   tier.exists(redundant_record_key(series, write)).value_or(false);
    if (!ranks.empty()) gathered.entry.shards[role] = std::move(ranks);
  }
  return {};
}

/// The level of each tier that has it whole. A version that is whole only across tiers has the
/// level of the least safe tier that it needs.
std::set<Level> levels_of(const Store& store, const CatalogueEntry& entry) {
  std::set<Level> levels;
  std::set<std::uint32_t> covered;
  for (auto tier = entry.shards.rbegin(); tier != entry.shards.rend(); ++tier) {
    const bool was_whole = covered.size() == entry.write.ranks;
    covered.insert(tier->second.begin(), tier->second.end());
    if (entry.is_whole_on(tier->first) || (!was_whole && covered.size() == entry.write.ranks)) {
      levels.insert(store.level(tier->first));
    }
  }
  return levels;
}

}  // namespace

bool CatalogueEntry::is_whole_on(Role role) const {
  const auto found = shards.find(role);
  return found != shards.end() && found->second.size() == write.ranks;
}

Result<std::vector<Series>> list_series(const Store& store) {
  std::set<Series> all;
  for (const Role role : store.roles()) {
    PERDURE_ASSIGN(const auto found, list_all_series(store.tier(role)));
    all.insert(found.begin(), found.end());
  }
  return std::vector<Series>(all.begin(), all.end());
}

Result<std::vector<CatalogueEntry>> read_catalogue(const Store& store, const Series& series) {
  // Fastest tier first, the way that shards move, so that none is missed on its way.
  std::map<WriteId, Gathered> writes;
  std::map<WriteId, Standing> standings;
  for (const Role role : store.roles()) PERDURE_TRY(gather(store, role, series, writes, standings));

  std::vector<CatalogueEntry> entries;
  std::map<std::uint64_t, std::size_t> complete_by_version;
  for (auto& [write, gathered] : writes) {
    CatalogueEntry& entry = entries.emplace_back(std::move(gathered.entry));
    entry.standing = standings[write];
    entry.objection =
        describe_objection(entry.standing, read_reason(store, series, write, entry.standing));
    entry.levels = levels_of(store, entry);
    if (entry.levels.empty()) {
      entry.state = gathered.recorded ? WriteState::broken : WriteState::incomplete;
      continue;
    }
    entry.state = WriteState::complete;
    const auto [earlier, is_first] = complete_by_version.try_emplace(write.version);
    if (!is_first) entries[earlier->second].state = WriteState::replaced;
    earlier->second = entries.size() - 1;
  }
  return entries;
}

Result<bool> hold_entry(Holds& holds, const CatalogueEntry& entry) {
  bool stays = false;
  for (const auto& [role, ranks] : entry.shards) {
    PERDURE_ASSIGN(const bool held, holds.hold_for_reading(role, entry.series, entry.write));
    stays |= held;
  }
  return stays;
}

}  // namespace perdure
