#pragma once

#include <cstdint>
#include <string_view>

#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

enum class Sensitivity : std::uint8_t { insensitive, latency_bound, bandwidth_bound };

/// These two cost a transfer of 25 kB the same, so small random faults feel the first, and large
/// pages and scans the second.
inline constexpr Link late_link{.latency_seconds = 100e-6};
inline constexpr Link narrow_link{.bandwidth = 250e6};

/// A workload's run times at the same shares, on three links.
struct Response {
  double plain_seconds = 0;
  double late_seconds = 0;
  double narrow_seconds = 0;
};

/// Bound by whichever costs it more, unless neither adds a tenth to its time on the plain link.
Sensitivity classify(const Response& response);

/// "latency-bound"
std::string_view name_of(Sensitivity sensitivity);

}  // namespace perdure::advisor
