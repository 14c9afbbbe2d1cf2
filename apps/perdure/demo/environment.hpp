#pragma once

#include <string>
#include <vector>

#include "demo/workspace.hpp"

namespace perdure::cli {

/// Those "NAME=value", what keeps MPI to this host and the workspace, and the user's variables
/// apart from Perdure's own.
std::vector<std::string> demo_environment(const Workspace& workspace,
                                          std::vector<std::string> variables);

}  // namespace perdure::cli
