#pragma once

// As much XML as S3's replies need: no element in them holds another of its own name.

#include <string>
#include <string_view>
#include <vector>

namespace perdure::s3 {

/// What is inside each whole element of that name, at any depth.
std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name);

/// The text of the first such element, or "".
std::string xml_text(std::string_view xml, std::string_view name);

std::string xml_escaped(std::string_view text);

}  // namespace perdure::s3
