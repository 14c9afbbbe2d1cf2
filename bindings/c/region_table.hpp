#pragma once

#include <list>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "c/protected_region.hpp"
#include "checkpoint/client/marks.hpp"

namespace perdure {

/// The protected regions, by name and in the order of protection.
class RegionTable {
 public:
  explicit RegionTable(std::uint32_t rank) : rank_(rank) {}

  /// Whether such a region goes into this rank's shard.
  bool stores(const RegionInfo& region) const {
    return rank_ == 0 || region.distribution != Distribution::replicated;
  }

  /// A region whose name is taken replaces the old one, in its place. If that expected marks, so
  /// does this one, and all of it counts as changed.
  void put(std::unique_ptr<ProtectedRegion> region);
  Status remove(const char* name);

  Result<ProtectedRegion*> find(const char* name) const;
  std::vector<WantedRegion> all() const;
  /// Each once, in the order of protection.
  Result<std::vector<WantedRegion>> named(std::span<const char* const> names) const;

  /// It outlasts protecting the name again.
  Status choose_range(const char* name, ItemRange range);
  void forget_ranges(const std::vector<WantedRegion>& restored);

  Status expect_marks(const char* name);
  /// Any number of threads may call it at once, while no other method runs.
  Status mark_changed(const char* name, std::uint64_t offset, std::uint64_t size) const;

  /// These leave out what this rank doesn't store.
  Result<std::vector<RegionData>> capture(const char* name);
  Result<std::vector<RegionData>> capture_all();

  std::size_t count() const { return entries_.size(); }
  /// The sum of the sizes that regions had at their put, capture_all or recount.
  std::uint64_t bytes() const { return bytes_; }
  void recount();

 private:
  struct Entry {
    std::unique_ptr<ProtectedRegion> region;
    std::uint64_t counted_bytes = 0;
    std::unique_ptr<Marks> marks;
    std::optional<ItemRange> range;
  };
  /// Finds a name without making a string of it.
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Result<Entry*> entry_of(const char* name) const;
  Status capture(Entry& entry, std::vector<RegionData>& captured) const;

  void recount(Entry& entry);

  std::uint32_t rank_;
  std::list<Entry> entries_;
  std::unordered_map<std::string, std::list<Entry>::iterator, NameHash, std::equal_to<>> by_name_;
  std::uint64_t bytes_ = 0;
};

}  // namespace perdure
