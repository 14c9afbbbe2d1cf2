#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Nothing here follows the locale, which belongs to the application.

namespace perdure {

/// Without blanks at either end, counting the invisible ones that come with pasted text.
std::string_view trimmed(std::string_view text);

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The length of the character that `text` starts with, or 0 if that isn't UTF-8.
std::size_t utf8_length(std::string_view text);

/// With control characters, and bytes that aren't UTF-8, escaped: stored names may hold any.
std::string printable(std::string_view text);

/// The same in double quotes, for a message. A long text is cut.
std::string in_quotes(std::string_view text);

/// The candidate that `word` is most likely a misspelling of. There must be at least one.
std::string_view nearest_word(std::string_view word, std::span<const std::string_view> candidates);

/// All of `text` as a decimal number that fits `Integer`.
template <class Integer>
std::optional<Integer> whole_number(std::string_view text) {
  Integer value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace perdure
