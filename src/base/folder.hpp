#pragma once

#include <string>

#include "base/result.hpp"

namespace perdure {

/// Deletes a folder and all below it, whatever their permissions. It follows no link, and succeeds
/// if the folder isn't there.
Status remove_tree(const std::string& path);

}  // namespace perdure
