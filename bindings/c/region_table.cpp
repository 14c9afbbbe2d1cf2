#include "c/region_table.hpp"

#include <unordered_set>

namespace perdure {

void RegionTable::put(std::unique_ptr<ProtectedRegion> region) {
  // Allocating first leaves the table as it was if memory runs out.
  std::list<Entry> fresh(1);
  const auto [place, is_new] = by_name_.try_emplace(region->info().name, fresh.begin());
  if (is_new) entries_.splice(entries_.end(), fresh);
  place->second->region = std::move(region);
  recount(*place->second);
}

Status RegionTable::remove(const char* name) {
  PERDURE_TRY(find(name));
  const auto entry = by_name_.extract(name).mapped();
  bytes_ -= entry->counted_bytes;
  entries_.erase(entry);
  return {};
}

Result<ProtectedRegion*> RegionTable::find(const char* name) const {
  PERDURE_TRY(require(name, "the region's name"));
  const auto place = by_name_.find(name);
  if (place == by_name_.end()) {
    return make_error(ErrorKind::not_found, "region \"{}\" is not protected", name);
  }
  return place->second->region.get();
}

std::vector<ProtectedRegion*> RegionTable::all() const {
  std::vector<ProtectedRegion*> regions;
  regions.reserve(entries_.size());
  for (const Entry& entry : entries_) regions.push_back(entry.region.get());
  return regions;
}

Result<std::vector<ProtectedRegion*>> RegionTable::named(std::span<const char* const> names) const {
  std::unordered_set<const ProtectedRegion*> wanted;
  for (const char* const name : names) {
    PERDURE_ASSIGN(const ProtectedRegion* region, find(name));
    wanted.insert(region);
  }
  std::vector<ProtectedRegion*> regions = all();
  std::erase_if(regions, [&](const ProtectedRegion* region) { return !wanted.contains(region); });
  return regions;
}

Result<std::vector<RegionData>> RegionTable::capture_all() {
  std::vector<RegionData> captured;
  captured.reserve(entries_.size());
  for (Entry& entry : entries_) {
    PERDURE_ASSIGN(captured.emplace_back(), entry.region->capture());
    recount(entry);
  }
  return captured;
}

void RegionTable::recount() {
  for (Entry& entry : entries_) recount(entry);
}

void RegionTable::recount(Entry& entry) {
  bytes_ -= entry.counted_bytes;
  entry.counted_bytes = entry.region->info().size_bytes();
  bytes_ += entry.counted_bytes;
}

}  // namespace perdure
