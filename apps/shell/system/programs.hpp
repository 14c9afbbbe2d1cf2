#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perdure::cli {

/// Looks in PATH, unless `name` has a slash.
std::optional<std::string> find_program(std::string_view name);

/// Another of Perdure's programs: beside this one, or else in PATH.
std::optional<std::string> find_companion(std::string_view name);

/// The launcher of the MPI that Perdure was built with, or else the one in PATH.
std::optional<std::string> find_mpi_launcher();

}  // namespace perdure::cli
