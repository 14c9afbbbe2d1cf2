#pragma once

#include <perdure/far.h>

#include <array>
#include <cstdint>

namespace perdure::far {

/// Fetches by their distance, in equal steps up to the region's size.
using Refaults = std::array<std::uint64_t, 32>;

struct Statistics {
  perdure_far_statistics counts = PERDURE_FAR_STATISTICS_INIT;
  Refaults refaults{};
};

struct CountField {
  const char* name;
  std::uint64_t perdure_far_statistics::*member;
};

/// All but the times.
inline constexpr std::array<CountField, 17> count_fields{{
    {"size", &perdure_far_statistics::size},
    {"page_size", &perdure_far_statistics::page_size},
    {"local_bytes", &perdure_far_statistics::local_bytes},
    {"resident_bytes", &perdure_far_statistics::resident_bytes},
    {"pinned_bytes", &perdure_far_statistics::pinned_bytes},
    {"pages_touched", &perdure_far_statistics::pages_touched},
    {"remote_faults", &perdure_far_statistics::remote_faults},
    {"sequential_faults", &perdure_far_statistics::sequential_faults},
    {"local_faults", &perdure_far_statistics::local_faults},
    {"pages_fetched", &perdure_far_statistics::pages_fetched},
    {"pages_prefetched", &perdure_far_statistics::pages_prefetched},
    {"pages_evicted", &perdure_far_statistics::pages_evicted},
    {"pages_written", &perdure_far_statistics::pages_written},
    {"reads", &perdure_far_statistics::reads},
    {"writes", &perdure_far_statistics::writes},
    {"bytes_read", &perdure_far_statistics::bytes_read},
    {"bytes_written", &perdure_far_statistics::bytes_written},
}};

}  // namespace perdure::far
