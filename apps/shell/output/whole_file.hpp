#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::cli {

/// Replaces a file whole or not at all, and syncs it.
Status write_whole_file(const std::string& path, std::string_view text);

}  // namespace perdure::cli
