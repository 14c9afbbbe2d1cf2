#pragma once

// JSON from others, which may hold anything.

#include <nlohmann/json.hpp>

#include "base/result.hpp"

namespace perdure::http {

using Document = nlohmann::json;

inline constexpr std::size_t deepest_nesting = 32;

Result<Document> parse_document(std::string_view text);
/// Bytes that aren't UTF-8 become U+FFFD.
std::string text_of(const Document& document, int indent = -1);

/// What a path such as "Links/Zones" leads to, or null.
const Document& part_at(const Document& document, std::string_view path);
/// Each gives nothing, 0 or false for a value of another type.
std::string text_at(const Document& document, std::string_view path);
double number_at(const Document& document, std::string_view path);
std::uint64_t count_at(const Document& document, std::string_view path);
bool flag_at(const Document& document, std::string_view path);
const Document::array_t& items_at(const Document& document, std::string_view path);
const Document::object_t& fields_at(const Document& document, std::string_view path);
std::vector<std::string> texts_at(const Document& document, std::string_view path);

/// {"@odata.id": uri}
Document link_to(const std::string& uri);
/// The URIs in an array of links.
std::vector<std::string> links_at(const Document& document, std::string_view path);
std::string last_segment(std::string_view uri);

}  // namespace perdure::http
