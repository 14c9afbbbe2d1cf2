#pragma once

#include <string>

#include "base/clock.hpp"
#include "doctor/folder_probe.hpp"

namespace perdure::cli {

/// Lists a prefix, and writes, reads and removes a small object there, as a job would need to.
FolderProbe probe_bucket(const std::string& url, Duration timeout);

/// The same in pools that know the URL's name. Others are only reached, since a job makes the name.
FolderProbe probe_pool(const std::string& url, Duration timeout);

}  // namespace perdure::cli
