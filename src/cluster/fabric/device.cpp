#include "cluster/fabric/device.hpp"

#include <algorithm>

namespace perdure::fabric {
namespace {

constexpr std::size_t longest_identifier = 64;

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool fits_identifier(char c) { return is_alphanumeric(c) || c == '.' || c == '-' || c == '_'; }

}  // namespace

bool Device::has_lost_path() const { return !path.empty() && std::ranges::count(paths, path) == 0; }

bool is_identifier(std::string_view text) {
  return !text.empty() && text.size() <= longest_identifier && is_alphanumeric(text.front()) &&
         std::ranges::all_of(text, fits_identifier);
}

std::string as_identifier(std::string_view text) {
  std::string word;
  for (const char c : text) word += fits_identifier(c) ? c : '_';
  return word;
}

std::string listed(const Names& names, std::string_view separator) {
  std::string text;
  for (const std::string& name : names) {
    if (&name != names.data()) text += separator;
    text += name;
  }
  return text;
}

}  // namespace perdure::fabric
