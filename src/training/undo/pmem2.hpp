#pragma once

// libpmem2, loaded at the first need.

#include <cstddef>
#include <memory>
#include <string>

#include "base/result.hpp"

namespace perdure::tables {

struct PersistentMapping {
  std::shared_ptr<std::byte> start;
  void* (*copy)(void* to, const void* from, std::size_t size, unsigned flags) = nullptr;
  void (*flush)(const void* start, std::size_t size) = nullptr;
  void (*drain)() = nullptr;

  /// The flag of `copy` that leaves the wait to `drain`.
  static constexpr unsigned no_drain = 1;
};

/// Refuses a file whose writes take more than flushing the processor's caches.
Result<PersistentMapping> map_persistently(int descriptor, const std::string& path);

}  // namespace perdure::tables
