#pragma once

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

/// It has `faults` random misses of 4 KiB for each part of it that isn't local.
inline Region made_up_region(std::string name, std::uint64_t size, double faults) {
  Region region{std::move(name), size};
  for (const double share : {0.75, 0.5, 0.25}) {
    const double count = faults * (1 - share);
    region.curve.push_back(
        {share, {.remote_faults = count, .reads = count, .bytes_read = 4096 * count}});
  }
  return region;
}

/// It takes a second when it is local.
inline Workload made_up_workload(std::string name, std::vector<Region> regions) {
  return {std::move(name), {"solver", "--fast"}, "/work", 1, std::move(regions)};
}

template <class T>
std::string complaint(const Result<T>& result) {
  return result.ok() ? "" : result.error().message;
}

}  // namespace perdure::advisor
