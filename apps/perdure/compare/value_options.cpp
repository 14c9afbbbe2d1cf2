#include "compare/value_options.hpp"

#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view big_endian_suffix = "be";

Result<double> tolerance_in(const Arguments& arguments, const Parameter& option) {
  if (!arguments.has(option)) return 0.0;
  const std::string given = arguments.text(option);
  const std::string_view text = trimmed(given);
  double value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && stop == text.data() + text.size() && std::isfinite(value) &&
      value >= 0) {
    return std::abs(value);
  }
  return make_error(ErrorKind::invalid_argument,
                    "{} takes a finite number that isn't negative, such as 1e-6, not {}",
                    option.name, in_quotes(given));
}

}  // namespace

Result<Tolerance> parse_tolerance(const Arguments& arguments) {
  Tolerance tolerance;
  PERDURE_ASSIGN(tolerance.atol, tolerance_in(arguments, atol_option));
  PERDURE_ASSIGN(tolerance.rtol, tolerance_in(arguments, rtol_option));
  return tolerance;
}

Status GivenTypes::add(std::string_view text) {
  for (const std::string_view listed : split(text, ',')) {
    std::string_view item = trimmed(listed);
    if (!item.empty() && item.find('=') == std::string_view::npos) {
      raw_is_big_endian =
          item.size() > big_endian_suffix.size() && lower_case(item).ends_with(big_endian_suffix);
      if (raw_is_big_endian) item.remove_suffix(big_endian_suffix.size());
    }
    PERDURE_TRY(typing.add(item));
  }
  return {};
}

std::string GivenTypes::raw_type_text() const {
  if (!typing.usual) return "";
  return fmt::format("{}{}", name_of(*typing.usual), raw_is_big_endian ? big_endian_suffix : "");
}

Result<GivenTypes> parse_types(const Arguments& arguments) {
  GivenTypes types;
  for (const std::string& text : arguments.all(dtype_option)) {
    if (const Status added = types.add(text); !added.ok()) {
      return added.error().within(dtype_option.name);
    }
  }
  return types;
}

}  // namespace perdure::cli
