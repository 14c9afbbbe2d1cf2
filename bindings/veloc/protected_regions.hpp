#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <veloc.hpp>

#include "base/result.hpp"
#include "storage/format/region.hpp"

namespace perdure::drop_in {

using Serializer = veloc::client_t::serializer_t;
using Deserializer = veloc::client_t::deserializer_t;

/// The `mode` and `ids` of a selective checkpoint or recovery.
struct Selection {
  int mode = VELOC_CKPT_ALL;
  std::set<int> ids;

  Status check() const;
  bool has(int id) const;
};

/// Either memory, or a pair of functions.
struct ProtectedRegion {
  std::shared_ptr<const RegionInfo> info;  ///< Null for a pair of functions.
  std::byte* memory = nullptr;
  Serializer serializer;
  Deserializer deserializer;

  std::uint64_t size_bytes() const { return info ? info->size_bytes() : 0; }
};

/// What region `id` is called in a store.
std::string region_name(int id);

class RegionSet {
 public:
  const std::map<int, ProtectedRegion>& regions() const { return regions_; }
  /// Not counting what serializers will write.
  std::uint64_t size_bytes() const { return size_bytes_; }

  Status protect(int id, void* memory, std::size_t count, std::size_t element_size);
  Status protect(int id, const Serializer& serializer, const Deserializer& deserializer);
  Status unprotect(int id);

 private:
  void replace(int id, ProtectedRegion region);

  std::map<int, ProtectedRegion> regions_;
  std::uint64_t size_bytes_ = 0;
};

/// The regions of each series that has its own, and those that the other series share.
class ProtectedRegions {
 public:
  /// The set to change. It stays at its address.
  Result<RegionSet*> named(std::string_view name);
  /// The set that checkpoints and restarts of that series use.
  const RegionSet& used_by(std::string_view series) const;

 private:
  RegionSet shared_;
  std::map<std::string, RegionSet, std::less<>> own_;
};

}  // namespace perdure::drop_in
