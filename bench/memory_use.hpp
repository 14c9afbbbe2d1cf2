#pragma once

#include <cstdint>
#include <string>

namespace perdure::bench {

struct MemoryUse {
  /// The proportional set size of the ranks and the daemon, apart from their mappings of staging.
  std::uint64_t process_bytes = 0;
  /// What the files in staging occupy, whether they are mapped or not.
  std::uint64_t staging_bytes = 0;
};

/// Looks at the ranks and daemons below this process. `staging` is a path with no symbolic links.
MemoryUse measure_memory(const std::string& staging);

}  // namespace perdure::bench
