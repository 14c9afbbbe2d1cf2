#pragma once

#include <optional>
#include <span>

#include "verb.hpp"

namespace perdure::cli {

/// Reads the words that follow a verb. If they ask for help, it prints that and returns nothing.
/// No value is empty, apart from a command's arguments.
Result<std::optional<Arguments>> parse_arguments(const Verb& verb,
                                                 std::span<const std::string> words);

}  // namespace perdure::cli
