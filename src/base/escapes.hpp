#pragma once

// Bytes and characters that are spelt out in text.

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace perdure {

/// Two digits for each byte, in lower case.
std::string to_hex(ByteView bytes);
/// The bytes, if it is all pairs of digits.
std::optional<std::string> from_hex(std::string_view digits);

/// "%2F" for '/'.
std::string percent_escape(char byte);
/// A '%' that starts no escape stays.
std::string percent_decoded(std::string_view text);
/// The same where '+' stands for a space.
std::string url_decoded(std::string_view text);

/// `code` is at most 0x10FFFF.
void append_utf8(std::string& text, char32_t code);

}  // namespace perdure
