#pragma once

// Just enough JSON for traces. They are far larger than memory, often unfinished, and have times
// with more digits than a double holds; and a general parser would take most of the time to index.

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace perdure {

/// A string without its quotes, or a bare word such as a number, as it stands in the text.
struct JsonScalar {
  std::string_view text;

  /// Whether there was one.
  explicit operator bool() const { return text.data() != nullptr; }
  /// With its escapes undone.
  std::string string() const;
  /// The number times 10^`shift`, to the nearest integer, if that is within ±2^62.
  std::optional<std::int64_t> number(int shift = 0) const;
};

/// Adds `text` in quotes. A byte that isn't UTF-8 becomes a lone surrogate, as in Python's file
/// names, which JsonScalar::string turns back.
void append_json_string(std::string& out, std::string_view text);

/// Walks over text that is followed by eight zeros. A step that fails returns false, and stops at
/// the byte that was wrong, which is the first zero if the text ran out.
class JsonCursor {
 public:
  static constexpr int deepest = 256;

  explicit JsonCursor(const char* text) : at_(text) {}

  const char* at() const { return at_; }
  bool too_deep() const { return too_deep_; }

  char peek() {
    while (is_blank(*at_)) ++at_;
    return *at_;
  }

  bool take(char expected) {
    if (*at_ != expected && peek() != expected) return false;
    ++at_;
    return true;
  }

  bool string(std::string_view& text) {
    if (!take('"')) return false;
    const char* const start = at_;
    for (find_special(); *at_ != '"'; find_special()) {
      if (*at_ != '\\' || *++at_ == '\0') return false;
      ++at_;
    }
    text = {start, static_cast<std::size_t>(at_++ - start)};
    return true;
  }

  /// Passes over any value. An array, an object or null leaves `scalar` as it is.
  bool value(JsonScalar& scalar) {
    const char first = peek();
    if (first == '"') return string(scalar.text);
    if (first == '{' || first == '[') return pass_nested();
    const char* const start = at_;
    while (is_in_word(*at_)) ++at_;
    if (first != 'n') scalar.text = {start, static_cast<std::size_t>(at_ - start)};
    return at_ != start;
  }

  /// Passes over an object. `member(key)` must pass over each value, and say whether it could.
  template <class Member>
  bool object(Member member) {
    if (!take('{')) return false;
    if (take('}')) return true;
    do {
      std::string_view key;
      if (!string(key) || !take(':') || !member(key)) return false;
    } while (take(','));
    return take('}');
  }

  static bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

 private:
  static bool is_in_word(char c) {
    return (c >= '-' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '+';
  }

  /// Moves to the next quote, backslash or control character, eight bytes at a time.
  void find_special() {
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint64_t ones = 0x0101010101010101;
    for (;; at_ += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, at_, 8);
      const std::uint64_t borrowed =
          ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
      if (const std::uint64_t found = borrowed & ~word & ones * 0x80; found != 0) {
        at_ += std::countr_zero(found) / 8;
        return;
      }
    }
  }

  bool pass_nested();

  const char* at_;
  bool too_deep_ = false;
};

}  // namespace perdure
