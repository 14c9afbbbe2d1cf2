#pragma once

#include <string>

#include "compare/comparison.hpp"

namespace perdure::cli {

/// These two go to standard output.
void print_diff_text(const Comparison& comparison);
void print_diff_json(const Comparison& comparison);

/// A whole HTML page, which loads nothing and runs no script.
std::string diff_page(const Comparison& comparison);

}  // namespace perdure::cli
