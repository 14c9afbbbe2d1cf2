#include "base/escapes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace perdure {
namespace {

std::optional<char> hex_byte(std::string_view digits) {
  unsigned char byte = 0;
  const char* const end = digits.data() + digits.size();
  if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) return {};
  return static_cast<char>(byte);
}

}  // namespace

std::string to_hex(ByteView bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : text_of(bytes)) hex += {digits[byte >> 4], digits[byte & 15]};
  return hex;
}

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    const std::optional<char> byte = hex_byte(digits.substr(0, 2));
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::string percent_escape(char byte) {
  return fmt::format("%{:02X}", static_cast<unsigned char>(byte));
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<char> byte = text[0] == '%' ? hex_byte(text.substr(1, 2)) : std::nullopt;
    decoded += byte.value_or(text[0]);
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

std::string url_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decoded(spaced);
}

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> lead_bits = {0x00, 0xC0, 0xE0, 0xF0};
  const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(lead_bits[following] | code >> (6 * following));
  for (int i = following - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
}

}  // namespace perdure
