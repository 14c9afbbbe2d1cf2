#pragma once

#include <span>

#include "verb.hpp"

namespace perdure::cli {

/// Runs the verb that `words` start with, or prints help, and reports any error. Returns the exit
/// status.
int run_program(std::span<const Verb> verbs, std::span<const std::string> words);

}  // namespace perdure::cli
