#pragma once

#include <string>

#include "base/clock.hpp"
#include "doctor/folder_probe.hpp"

namespace perdure::cli {

/// Lists a prefix, and writes, reads and removes a small object there, as a job would need to.
FolderProbe probe_bucket(const std::string& url, Duration timeout);

}  // namespace perdure::cli
