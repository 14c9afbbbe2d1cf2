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

inline constexpr std::int64_t no_json_number = INT64_MIN;
/// For JsonScalar::number. GCC would return an optional through memory, which is slow.
std::int64_t scaled_json_number(std::string_view text, int shift);

/// A string without its quotes, or a bare word such as a number, as it stands in the text.
struct JsonScalar {
  std::string_view text;

  /// Whether there was one.
  explicit operator bool() const { return text.data() != nullptr; }
  bool is(std::string_view word) const {
    return text.size() == word.size() && std::memcmp(text.data(), word.data(), word.size()) == 0;
  }
  /// With its escapes undone.
  std::string string() const;
  /// The number times 10^`shift`, to the nearest integer, if that is within ±2^62.
  std::optional<std::int64_t> number(int shift = 0) const {
    const std::int64_t value = scaled_json_number(text, shift);
    return value == no_json_number ? std::nullopt : std::optional(value);
  }
};

/// Adds `text` in quotes. A byte that isn't UTF-8 becomes a lone surrogate, as in Python's file
/// names, which JsonScalar::string turns back.
void append_json_string(std::string& out, std::string_view text);

/// With the first in the lowest bits.
inline std::uint64_t eight_bytes_at(const char* text) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

/// Walks over text that is followed by eight zeros. A step that fails returns false, and stops at
/// the byte that was wrong, which is the first zero if the text ran out.
class JsonCursor {
 public:
  static constexpr int deepest = 256;

  explicit JsonCursor(const char* text) : at_(text) {}

  const char* at() const { return at_; }
  bool too_deep() const { return nested_ == Nested::too_deep; }

  char peek() {
    while (*at_ <= ' ' && is_blank(*at_)) ++at_;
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
    if (first == '{' || first == '[') {
      *this = after_nested(*this);
      return nested_ == Nested::whole;
    }
    const char* const start = at_;
    find_end_of_word();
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
  enum class Nested : std::uint8_t { whole, unfinished, too_deep };

  static constexpr std::uint64_t ones = 0x0101010101010101;

  // These set the high bit of the first such byte of a word, and of none before it.
  static std::uint64_t below(std::uint64_t word, std::uint8_t limit) {
    return (word - ones * limit) & ~word & ones * 0x80;
  }
  static std::uint64_t equal(std::uint64_t word, std::uint8_t byte) {
    return below(word ^ ones * byte, 1);
  }

  template <class Marks>
  void find_first(Marks marks) {
    for (;; at_ += 8) {
      if (const std::uint64_t found = marks(eight_bytes_at(at_)); found != 0) {
        at_ += std::countr_zero(found) >> 3;
        return;
      }
    }
  }

  void find_special() {
    find_first([](auto word) { return equal(word, '"') | equal(word, '\\') | below(word, ' '); });
  }

  void find_end_of_word() {
    find_first([](auto word) {
      return equal(word, ',') | equal(word | ones * ' ', '}') | below(word, '+');
    });
  }

  /// Takes a copy, so that the caller's can stay in registers.
  static JsonCursor after_nested(JsonCursor cursor);

  const char* at_;
  Nested nested_ = Nested::whole;
};

}  // namespace perdure
