#include "memory/advisor/quantities.hpp"

#include <charconv>
#include <cmath>

#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::advisor {
namespace {

/// A finite number that isn't negative, with `suffix` after it.
std::optional<double> number_before(std::string_view text, std::string_view suffix = "") {
  text = trimmed(text);
  if (!text.ends_with(suffix)) return std::nullopt;
  text = trimmed(text.substr(0, text.size() - suffix.size()));
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end || !std::isfinite(value) || std::signbit(value)) {
    return std::nullopt;
  }
  return value;
}

Error miswritten(std::string_view text, std::string_view advice) {
  return make_error(ErrorKind::invalid_argument, "{} {}", in_quotes(trimmed(text)), advice);
}

}  // namespace

Result<double> parse_fraction(std::string_view text) {
  const std::optional<double> percent = number_before(text, "%");
  const double value = percent ? *percent / 100 : number_before(text).value_or(2);
  if (value <= 1) return value;
  return miswritten(text, "is not a share from 0 to 1; write it like 0.25 or 25%");
}

Result<double> parse_slowdown(std::string_view text) {
  if (const auto percent = number_before(text, "%")) return 1 + *percent / 100;
  for (const std::string_view times : {"x", "X", "\u00D7"}) {
    if (const auto ratio = number_before(text, times); ratio && *ratio >= 1) return *ratio;
  }
  return miswritten(text, "is not a slowdown; write it like 15% or 1.15x");
}

Result<double> parse_price(std::string_view text) {
  std::string_view number = trimmed(text);
  for (const std::string_view sign : {"$", "\u20AC", "\u00A3", "\u00A5"}) {
    if (number.starts_with(sign)) number.remove_prefix(sign.size());
    if (number.ends_with(sign)) number.remove_suffix(sign.size());
  }
  number = trimmed(number);
  const std::size_t point = number.find('.');
  if (point != number.npos && number.size() - point == 4 && !number.starts_with('0')) {
    return miswritten(text, "could be thousands; write it like 1100, or with two decimals");
  }
  if (const auto price = number_before(number)) return *price;
  return miswritten(text, "is not a price; write it like 1100 or 209.99, with no separators");
}

Result<double> parse_latency(std::string_view text) {
  if (number_before(text).value_or(0) > 0) return miswritten(text, "needs a unit, as in 50us");
  const Result<Duration> latency = parse_duration(text);
  if (!latency.ok()) return miswritten(text, "is not a latency; write it like 50us or 1.5ms");
  if (*latency > std::chrono::seconds(1)) return miswritten(text, "is more than a second");
  return to_seconds(*latency);
}

Result<double> parse_bandwidth(std::string_view text) {
  if (const auto bare = number_before(text)) {
    return *bare == 0 ? Result<double>(0.0) : miswritten(text, "needs a unit, as in 250 MB/s");
  }
  PERDURE_ASSIGN(const std::uint64_t rate, parse_rate_limit(text));
  return static_cast<double>(rate);
}

Result<double> parse_load(std::string_view text, double bandwidth) {
  const std::optional<double> percent = number_before(text, "%");
  PERDURE_ASSIGN(const double amount, percent ? Result<double>(*percent) : parse_bandwidth(text));
  if (amount > 0 && bandwidth == 0) return miswritten(text, "needs the link's bandwidth beside it");
  return percent ? amount / 100 * bandwidth : amount;
}

std::string format_rate(double bytes_per_second) {
  const double megabytes = bytes_per_second / 1e6;
  return fmt::format("{:.{}f} MB/s", megabytes, megabytes > 0 && megabytes < 10 ? 1 : 0);
}

std::string format_seconds(double seconds) { return format_duration(from_seconds(seconds)); }

std::string describe_link(const Link& link) {
  std::string text = fmt::format("+{}, {}", format_seconds(link.latency_seconds),
                                 link.bandwidth > 0 ? format_rate(link.bandwidth) : "no cap");
  if (link.load > 0) text += fmt::format(", {:.0f}% loaded", 100 * link.utilisation());
  return text;
}

Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace perdure::advisor
