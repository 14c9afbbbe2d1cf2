#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perdure {

/// The path of a plug-in such as "perdure/libperdure-s3.so", among the libraries of the
/// installation or build that this code runs from.
std::optional<std::string> find_plugin(std::string_view name);

}  // namespace perdure
