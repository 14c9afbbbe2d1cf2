#pragma once

// This process's environment. Perdure never changes it, so any thread may read it.

#include <string>
#include <vector>

namespace perdure {

/// "" if it isn't set.
std::string environment_value(const char* name);

/// Those "NAME=value", and the rest of this process's environment.
std::vector<std::string> environment_with(std::vector<std::string> variables);

}  // namespace perdure
