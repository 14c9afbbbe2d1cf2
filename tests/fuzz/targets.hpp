#pragma once

// Each target gives any bytes to a family of parsers, which must neither crash nor throw, and says
// whether one of them took those. Its seeds are in the folder of its name.

#include <map>
#include <string>
#include <string_view>

namespace perdure::fuzz {

using Target = bool (*)(std::string_view input);

const std::map<std::string, Target>& targets();

}  // namespace perdure::fuzz
