#include "base/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace perdure {

std::string environment_value(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const std::vector<std::string> given = variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    if (std::ranges::none_of(given, [&](const auto& one) { return one.starts_with(name); })) {
      variables.emplace_back(text);
    }
  }
  return variables;
}

}  // namespace perdure
