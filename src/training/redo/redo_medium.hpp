#pragma once

#include "base/clock.hpp"
#include "training/rows/medium.hpp"

namespace perdure::tables {

struct RedoOptions {
  std::uint64_t cache_bytes = 0;  ///< 0 for three quarters of the memory that is free.
  std::uint64_t log_bytes = 0;    ///< 0 for half of the tables' size, from 16 MiB to 2 GiB.
  std::uint32_t max_lag = 8;      ///< How many committed batches may not be synced yet.
  bool repairs = false;
  Duration patience = std::chrono::minutes(10);
  bool threaded = true;
};

/// For block storage: rows in RAM, as far as they fit, and a log in a folder. `wanted` is for a new
/// group, and is empty if it must exist. `lock` is called once the folder is known to be fit, and
/// what it gives is kept while anything may be written.
Result<std::unique_ptr<Medium>> open_redo_medium(
    FileSystem& files, const std::string& folder, const Layout& wanted, const RedoOptions& options,
    const std::function<Result<std::shared_ptr<void>>(const std::string& path)>& lock = {});

}  // namespace perdure::tables
