#pragma once

#include <memory>
#include <string>

#include "base/file_system.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

/// A tier in the directory `root`, an absolute path. Does no I/O. `files` must outlive it.
std::unique_ptr<Tier> make_directory_tier(FileSystem& files, std::string root);

}  // namespace perdure
