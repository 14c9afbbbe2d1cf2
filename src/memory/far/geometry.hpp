#pragma once

// From what a program and its environment ask for, to the sizes of a region's parts.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure::far {

inline constexpr const char* local_variable = "PERDURE_FAR_LOCAL";
/// What a cache has at least, besides its pinned pages.
inline constexpr std::uint32_t least_cache_pages = 16;

/// As in perdure_far_options.
struct Wishes {
  double local_share = 0.25;
  std::uint64_t local_bytes = 0;
  std::uint64_t page_size = 0;
  std::uint64_t prefetch_bytes = 4 * mib;
};

struct Geometry {
  std::uint64_t size = 0;
  std::uint64_t page_size = 0;
  std::uint32_t pages = 0;
  std::uint32_t cache_pages = 0;
  std::uint32_t crate_pages = 0;  ///< The most that are fetched or evicted together.
  std::uint32_t crates = 0;
  std::uint32_t ahead_pages = 0;  ///< The most that are read ahead of one scan.

  bool is_plain() const { return cache_pages >= pages; }
  std::uint64_t bytes_in(std::uint64_t count) const { return count * page_size; }
};

Result<Geometry> plan_geometry(std::uint64_t size, const Wishes& wishes, std::uint64_t system_page);

Status check_region_name(std::string_view name);

/// What `shares`, such as "grid=0.25,*=0.5", gives the region `name`. All of it is checked.
Result<std::optional<double>> share_for(std::string_view name, std::string_view shares);

}  // namespace perdure::far
