#pragma once

#include "cluster/http/document.hpp"

namespace perdure::cli {

/// A YAML file of systems, as the body of the action Perdure.Converge.
Result<http::Document> read_stack_file(const std::string& path);

/// An element of Oem/Perdure/Needs, from a kind and "2" or "64GiB".
Result<http::Document> need_of(const std::string& kind, const std::string& amount);

}  // namespace perdure::cli
