#include "c/region_table.hpp"

#include <unordered_set>

namespace perdure {

void RegionTable::put(std::unique_ptr<ProtectedRegion> region) {
  // Allocating first leaves the table as it was if memory runs out.
  std::list<Entry> fresh(1);
  const auto [place, is_new] = by_name_.try_emplace(region->info().name, fresh.begin());
  if (is_new) entries_.splice(entries_.end(), fresh);
  if (std::unique_ptr<Marks>& marks = place->second->marks) {
    const bool is_array = region->info().kind == RegionKind::array;
    marks = is_array ? std::make_unique<Marks>(region->memory()) : nullptr;
  }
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

Result<RegionTable::Entry*> RegionTable::entry_of(const char* name) const {
  PERDURE_TRY(require(name, "the region's name"));
  const auto place = by_name_.find(std::string_view(name));
  if (place == by_name_.end()) {
    return make_error(ErrorKind::not_found, "region \"{}\" is not protected", name);
  }
  return &*place->second;
}

Result<ProtectedRegion*> RegionTable::find(const char* name) const {
  PERDURE_ASSIGN(const Entry* entry, entry_of(name));
  return entry->region.get();
}

std::vector<WantedRegion> RegionTable::all() const {
  std::vector<WantedRegion> regions;
  regions.reserve(entries_.size());
  for (const Entry& entry : entries_) regions.push_back({entry.region.get(), entry.range});
  return regions;
}

Result<std::vector<WantedRegion>> RegionTable::named(std::span<const char* const> names) const {
  std::unordered_set<const ProtectedRegion*> wanted;
  for (const char* const name : names) {
    PERDURE_ASSIGN(const ProtectedRegion* region, find(name));
    wanted.insert(region);
  }
  std::vector<WantedRegion> regions = all();
  std::erase_if(regions, [&](const WantedRegion& one) { return !wanted.contains(one.region); });
  return regions;
}

Status RegionTable::choose_range(const char* name, ItemRange range) {
  PERDURE_ASSIGN(Entry* const entry, entry_of(name));
  if (entry->region->info().distribution != Distribution::list) {
    return make_error(ErrorKind::invalid_argument,
                      "region \"{}\" isn't protected as a list, so it has no range to choose",
                      name);
  }
  entry->range = range;
  return {};
}

void RegionTable::forget_ranges(const std::vector<WantedRegion>& restored) {
  for (const auto& [region, range] : restored) {
    if (range) by_name_.at(region->info().name)->range.reset();
  }
}

Status RegionTable::expect_marks(const char* name) {
  PERDURE_ASSIGN(Entry* const entry, entry_of(name));
  if (entry->region->info().kind != RegionKind::array) {
    return make_error(ErrorKind::invalid_argument,
                      "region \"{}\" is serialized, and only an array can take marks", name);
  }
  if (!entry->marks) entry->marks = std::make_unique<Marks>(entry->region->memory());
  return {};
}

Status RegionTable::mark_changed(const char* name, std::uint64_t offset, std::uint64_t size) const {
  PERDURE_ASSIGN(const Entry* entry, entry_of(name));
  if (!entry->marks) {
    return make_error(ErrorKind::wrong_state,
                      "region \"{}\" doesn't expect marks; call expect_marks for it first", name);
  }
  const std::uint64_t end = entry->marks->size();
  if (entry->region->has_fixed_size() && (offset > end || size > end - offset)) {
    return make_error(ErrorKind::invalid_argument,
                      "cannot mark {} bytes at offset {} of region \"{}\", which has {} bytes",
                      size, offset, name, end);
  }
  entry->marks->mark(offset, size);
  return {};
}

Status RegionTable::capture(Entry& entry, std::vector<RegionData>& captured) const {
  // Only locating an array shows whether it is still replicated.
  const RegionInfo& known = entry.region->info();
  if (known.kind == RegionKind::serialized && !stores(known)) return {};
  PERDURE_ASSIGN(RegionData data, entry.region->capture());
  if (!stores(*data.info)) return {};
  if (entry.marks) data.stamps = entry.marks->collect({data.bytes, data.info->size_bytes()});
  captured.push_back(std::move(data));
  return {};
}

Result<std::vector<RegionData>> RegionTable::capture(const char* name) {
  PERDURE_ASSIGN(Entry* const entry, entry_of(name));
  std::vector<RegionData> captured;
  PERDURE_TRY(capture(*entry, captured));
  return captured;
}

Result<std::vector<RegionData>> RegionTable::capture_all() {
  std::vector<RegionData> captured;
  captured.reserve(entries_.size());
  for (Entry& entry : entries_) {
    PERDURE_TRY(capture(entry, captured));
    recount(entry);
  }
  return captured;
}

void RegionTable::recount() {
  for (Entry& entry : entries_) recount(entry);
}

void RegionTable::recount(Entry& entry) {
  bytes_ -= entry.counted_bytes;
  const RegionInfo& info = entry.region->info();
  entry.counted_bytes = stores(info) ? info.size_bytes() : 0;
  bytes_ += entry.counted_bytes;
}

}  // namespace perdure
