#include "storage/s3/xml.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/escapes.hpp"

namespace perdure::s3 {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

constexpr std::array<std::pair<std::string_view, char>, 5> entities{
    {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}}};

/// What "&`name`;" stands for, or nothing.
std::string entity_text(std::string_view name) {
  for (const auto& [known, character] : entities) {
    if (name == known) return {character};
  }
  if (!name.starts_with('#')) return "";
  const bool is_hex = name.starts_with("#x");
  unsigned code = 0;
  std::from_chars(name.data() + 1 + is_hex, name.data() + name.size(), code, is_hex ? 16 : 10);
  if (code == 0 || code > 0x10FFFF) return "";
  std::string utf8;
  append_utf8(utf8, code);
  return utf8;
}

}  // namespace

std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name) {
  const std::string opening = fmt::format("<{}", name);
  const std::string closing = fmt::format("</{}>", name);
  std::vector<std::string_view> found;
  for (std::size_t at = xml.find(opening); at != nowhere; at = xml.find(opening, at)) {
    at += opening.size();
    if (xml.find_first_of("> \t\r\n/", at) != at) continue;  // A longer name.
    const std::size_t tag_end = xml.find('>', at);
    if (tag_end == nowhere) break;
    const std::size_t end = xml[tag_end - 1] == '/' ? tag_end + 1 : xml.find(closing, tag_end);
    if (end == nowhere) break;
    found.push_back(xml.substr(tag_end + 1, end - tag_end - 1));
    at = end;
  }
  return found;
}

std::string xml_text(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> found = xml_elements(xml, name);
  std::string text;
  for (std::string_view rest = found.empty() ? "" : found.front(); !rest.empty();) {
    const std::size_t end = rest[0] == '&' ? rest.substr(0, 12).find(';') : nowhere;
    const std::string meant = end == nowhere ? "" : entity_text(rest.substr(1, end - 1));
    text += meant.empty() ? rest.substr(0, 1) : meant;
    rest.remove_prefix(meant.empty() ? 1 : end + 1);
  }
  return text;
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string{c};
  }
  return escaped;
}

}  // namespace perdure::s3
