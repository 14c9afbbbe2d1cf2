#pragma once

#include <span>
#include <string>

#include "verb.hpp"

namespace perdure::cli {

/// Runs the verb that `words` name, or prints the help or version that they ask for. `words` are
/// the program's arguments without its name.
Result<Exit> run_command(std::span<const Verb> verbs, std::span<const std::string> words);

}  // namespace perdure::cli
