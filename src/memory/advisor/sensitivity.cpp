#include "memory/advisor/sensitivity.hpp"

#include <algorithm>

namespace perdure::advisor {

Sensitivity classify(const Response& response) {
  if (std::max(response.late_seconds, response.narrow_seconds) < 1.1 * response.plain_seconds) {
    return Sensitivity::insensitive;
  }
  return response.late_seconds >= response.narrow_seconds ? Sensitivity::latency_bound
                                                          : Sensitivity::bandwidth_bound;
}

std::string_view name_of(Sensitivity sensitivity) {
  if (sensitivity == Sensitivity::insensitive) return "insensitive";
  return sensitivity == Sensitivity::latency_bound ? "latency-bound" : "bandwidth-bound";
}

}  // namespace perdure::advisor
