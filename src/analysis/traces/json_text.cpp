#include "analysis/traces/json_text.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "base/escapes.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

constexpr std::int64_t largest_json_number = std::int64_t{1} << 62;
constexpr std::uint32_t high_surrogates = 0xD800;
constexpr std::uint32_t low_surrogates = 0xDC00;

/// Takes "\uXXXX" from the front of `text`.
std::optional<std::uint32_t> take_code_unit(std::string_view& text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  std::uint32_t unit = 0;
  const char* const end = text.data() + 6;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
  text.remove_prefix(6);
  return unit;
}

void append_code_point(std::string& out, std::uint32_t point) {
  if ((point & ~0x7FU) == low_surrogates + 0x80) {
    out += static_cast<char>(point);
  } else {
    append_utf8(out, point);
  }
}

bool are_digits(std::uint64_t word) {
  return (((word + 0x4646464646464646) | (word - 0x3030303030303030)) & 0x8080808080808080) == 0;
}

/// Joins neighbouring digits, then neighbouring pairs, then the two halves.
std::uint64_t value_of_digits(std::uint64_t word) {
  word &= 0x0F0F0F0F0F0F0F0F;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  return (word * 10000 + (word >> 32)) & 0xFFFFFFFF;
}

std::int64_t scaled_real(std::string_view text, int shift) {
  double real = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  if (error != std::errc{} || stop != text.data() + text.size()) return no_json_number;
  const long double scaled = real * std::pow(10.0L, shift);
  if (!(std::abs(scaled) < largest_json_number)) return no_json_number;
  return std::llround(scaled);
}

}  // namespace

std::string JsonScalar::string() const {
  constexpr std::string_view letters = "bfnrt";
  constexpr std::string_view meanings = "\b\f\n\r\t";
  std::string out;
  for (std::string_view rest = text;;) {
    const std::size_t plain = std::min(rest.find('\\'), rest.size());
    out += rest.substr(0, plain);
    rest.remove_prefix(plain);
    if (rest.size() < 2) return out;
    if (auto point = take_code_unit(rest)) {
      std::string_view after = rest;
      const std::uint32_t low = take_code_unit(after).value_or(0);
      if ((*point & ~0x3FFU) == high_surrogates && (low & ~0x3FFU) == low_surrogates) {
        point = 0x10000 + ((*point & 0x3FF) << 10) + (low & 0x3FF);
        rest = after;
      }
      append_code_point(out, *point);
    } else {
      const std::size_t letter = letters.find(rest[1]);
      out += letter == std::string_view::npos ? rest[1] : meanings[letter];
      rest.remove_prefix(2);
    }
  }
}

std::int64_t scaled_json_number(std::string_view text, int shift) {
  const bool negative = text.starts_with('-');
  const char* at = text.data() + (negative ? 1 : 0);
  const char* const end = text.data() + text.size();
  const auto at_digit = [&] { return at != end && *at >= '0' && *at <= '9'; };
  if (!at_digit()) return no_json_number;

  std::uint64_t value = 0;
  const char* const first = at;
  for (; end - at >= 8 && are_digits(eight_bytes_at(at)); at += 8) {
    value = 100'000'000 * value + value_of_digits(eight_bytes_at(at));
  }
  while (at_digit()) value = 10 * value + static_cast<std::uint64_t>(*at++ - '0');
  const auto digits = at - first + shift;
  if (at != end && *at == '.') ++at;
  for (int i = 0; i < shift; ++i) {
    value = 10 * value + (at_digit() ? static_cast<std::uint64_t>(*at++ - '0') : 0);
  }
  if (at_digit() && *at >= '5') ++value;
  while (at_digit()) ++at;
  if (at != end) return scaled_real(text, shift);
  if (digits > 19 || value >= largest_json_number) return no_json_number;
  return negative ? -static_cast<std::int64_t>(value) : static_cast<std::int64_t>(value);
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::uint32_t first = static_cast<unsigned char>(text.front());
    if (first < ' ' || length == 0) {
      out += fmt::format("\\u{:04x}", first < ' ' ? first : low_surrogates + first);
    } else {
      if (first == '"' || first == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  out += '"';
}

JsonCursor JsonCursor::after_nested(JsonCursor cursor) {
  cursor.nested_ = Nested::unfinished;
  int depth = 0;
  do {
    const char c = *cursor.at_;
    if (c == '\0') return cursor;
    if (std::string_view text; c == '"') {
      if (!cursor.string(text)) return cursor;
      continue;
    }
    if (c == '}' || c == ']') --depth;
    if ((c == '{' || c == '[') && ++depth > deepest) {
      cursor.nested_ = Nested::too_deep;
      return cursor;
    }
    ++cursor.at_;
  } while (depth > 0);
  cursor.nested_ = Nested::whole;
  return cursor;
}

}  // namespace perdure
