#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace perdure::cli {

/// HTML or SVG. Only the literal patterns are markup: text that fills them stays text, in an
/// element or in a quoted attribute.
class Markup {
 public:
  /// Takes numbers, text and other Markup.
  template <std::size_t Length, class... Values>
  Markup& add(const char (&pattern)[Length], const Values&... values) {
    text_ += fmt::format(fmt::runtime(pattern), filling(values)...);
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  template <class Number>
  requires std::is_arithmetic_v<Number>
  static Number filling(Number number) { return number; }
  static std::string_view filling(const Markup& markup) { return markup.text_; }
  static std::string filling(std::string_view text);

  std::string text_;
};

}  // namespace perdure::cli
