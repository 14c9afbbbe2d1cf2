#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/text.hpp"

namespace perdure {
namespace {

/// Holds every 64-bit integer exactly, on x86-64 and AArch64.
using Amount = long double;

struct Unit {
  std::string_view spellings;  ///< In lower case, separated by spaces.
  Amount scale;
};

constexpr std::array<Unit, 11> size_units = {{{"b byte bytes", 1},
                                              {"k ki kib", 0x1p10L},
                                              {"m mi mib", 0x1p20L},
                                              {"g gi gib", 0x1p30L},
                                              {"t ti tib", 0x1p40L},
                                              {"p pi pib", 0x1p50L},
                                              {"kb", 1e3L},
                                              {"mb", 1e6L},
                                              {"gb", 1e9L},
                                              {"tb", 1e12L},
                                              {"pb", 1e15L}}};

constexpr Amount second_ns = 1e9L;
constexpr Amount day_ns = 86400 * second_ns;

constexpr std::array<Unit, 8> time_units = {{{"ns", 1},
                                             {"us \u00B5s", 1e3L},
                                             {"ms msec", 1e6L},
                                             {"s sec secs second seconds", second_ns},
                                             {"m min mins minute minutes", 60 * second_ns},
                                             {"h hr hrs hour hours", 3600 * second_ns},
                                             {"d day days", day_ns},
                                             {"w week weeks", 7 * day_ns}}};

/// Leaves room to add a duration to the time of day without overflow.
constexpr Amount longest_ns = 100 * 365 * day_ns;

constexpr std::string_view number_starts = "0123456789.";

struct Term {
  Amount number = 0;
  std::string_view unit;
};

/// Takes a number, and what follows it up to the next number, off the front of `text`.
std::optional<Term> take_term(std::string_view& text) {
  if (text.find_first_of(number_starts) != 0) return std::nullopt;  // A sign, "inf" or "nan".
  Term term;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), term.number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  const std::string_view unit = text.substr(0, text.find_first_of(number_starts));
  text.remove_prefix(unit.size());
  term.unit = trimmed(unit);
  return term;
}

std::optional<Amount> scale_of(std::string_view spelling, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (std::ranges::count(split(unit.spellings, ' '), spelling) != 0) return unit.scale;
  }
  return std::nullopt;
}

std::optional<Amount> bytes_in(std::string_view text) {
  const std::optional<Term> term = take_term(text);
  if (!term || !text.empty()) return std::nullopt;
  const std::optional<Amount> scale = term->unit.empty() ? 1 : scale_of(term->unit, size_units);
  // A fraction of a byte means that the unit was forgotten.
  if (!scale || (*scale == 1 && term->number != std::floor(term->number))) return std::nullopt;
  return std::round(term->number * *scale);
}

std::optional<Amount> nanoseconds_in(std::string_view text) {
  std::optional<Amount> total;
  while (!text.empty()) {
    const std::optional<Term> term = take_term(text);
    if (!term) return std::nullopt;
    // Only a lone number may lack a unit: "1h30" could mean minutes or seconds.
    const bool bare = term->unit.empty() && text.empty() && !total;
    const std::optional<Amount> scale = bare ? second_ns : scale_of(term->unit, time_units);
    if (!scale) return std::nullopt;
    total = total.value_or(0) + std::round(term->number * *scale);
  }
  return total;
}

/// With one decimal where that tells something: "1.5", "2", "340".
std::string short_number(double value, double decimal_below) {
  std::string text = fmt::format("{:.{}f}", value, value < decimal_below ? 1 : 0);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

/// "3 min 20 s", for 200 of the smaller unit.
std::string in_two_units(double count, std::int64_t per_large, const char* large,
                         const char* small) {
  const std::int64_t whole = std::llround(count);
  if (whole % per_large == 0) return fmt::format("{} {}", whole / per_large, large);
  return fmt::format("{} {} {} {}", whole / per_large, large, whole % per_large, small);
}

/// Each bound is where rounding would reach the next unit, so "1000 ms" is never printed.
std::string format_nanoseconds(double count) {
  if (count == 0) return "0 s";
  for (const char* unit : {"ns", "us", "ms"}) {
    if (count < 999.5) return fmt::format("{} {}", short_number(count, 10), unit);
    count /= 1000;
  }
  if (count < 59.5) return short_number(count, 10) + " s";
  if (count < 3599.5) return in_two_units(count, 60, "min", "s");
  if (count / 60 < 1439.5) return in_two_units(count / 60, 60, "h", "min");
  return in_two_units(count / 3600, 24, "d", "h");
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  const std::optional<Amount> bytes = bytes_in(lower_case(trimmed(text)));
  if (!bytes) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is not a size; write it like 4096, 64 MiB or 1.5 GB", in_quotes(text));
  }
  if (*bytes >= 0x1p64L) {
    return make_error(ErrorKind::invalid_argument, "{} is too large a size", in_quotes(text));
  }
  return static_cast<std::uint64_t>(*bytes);
}

Result<Duration> parse_duration(std::string_view text) {
  const std::optional<Amount> count = nanoseconds_in(lower_case(trimmed(text)));
  if (!count) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is not a time; write it like 250ms, 10s, 5min or 1h30m", in_quotes(text));
  }
  if (*count > longest_ns) {
    return make_error(ErrorKind::invalid_argument, "{} is more than 100 years", in_quotes(text));
  }
  return Duration(static_cast<Duration::rep>(*count));
}

std::string format_size(std::uint64_t bytes) {
  auto count = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (count < 1023.5) return fmt::format("{} {}", short_number(count, 100), unit);
    count /= 1024;
  }
  return short_number(count, 100) + " EiB";
}

std::string format_duration(Duration duration) {
  const auto count = static_cast<double>(duration.count());
  return (count < 0 ? "-" : "") + format_nanoseconds(std::abs(count));
}

}  // namespace perdure
