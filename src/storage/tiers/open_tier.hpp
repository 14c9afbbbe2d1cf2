#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/file_system.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// All that it takes to reach a tier of any kind.
struct TierSource {
  std::string path;  ///< A directory's absolute path, or a URL.
  FileSystem* files = &real_file_system();
  Clock* clock = &real_clock();
  /// "NAME=value" entries, which may be secret. If there are none, this process's own count.
  std::vector<std::string> credentials;
  Duration timeout = std::chrono::minutes(10);
};

/// Does no I/O: a tier that can't be reached says so at each call.
std::unique_ptr<Tier> open_tier(const TierSource& source);

}  // namespace perdure
