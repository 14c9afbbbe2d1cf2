#pragma once

// How `show` and `query` print what the index tells them.

#include <string>

#include "analysis/profile/profile.hpp"
#include "output/json.hpp"

namespace perdure::cli {

/// Also prints the run's warnings.
Result<Profile> open_and_warn(const std::string& path);

/// With the unit that the column's name calls for.
std::string readable_cell(std::string_view column, const Answer::Cell& cell);

/// For a person: with units, and without the columns that are empty.
void print_readable(const Answer& answer, std::string_view indent = "");
/// Each value as it is.
void print_exact(const Answer& answer);

Json::Object json_of_row(const Answer& answer, const Answer::Row& row);
Json::Array json_of_rows(const Answer& answer);

}  // namespace perdure::cli
