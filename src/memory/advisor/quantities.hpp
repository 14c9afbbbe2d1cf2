#pragma once

// The values that users type. An error quotes the text and says how to write it.

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "memory/advisor/workload.hpp"

namespace perdure::advisor {

/// "0.25" or "25%", from 0 to 1.
Result<double> parse_fraction(std::string_view text);

/// "15%" or "1.15x", as 1.15. A bare number could be either, and is refused.
Result<double> parse_slowdown(std::string_view text);

/// "210", "$210" or "209.99 €".
Result<double> parse_price(std::string_view text);

/// In seconds. Anything but 0 needs its unit.
Result<double> parse_latency(std::string_view text);

/// In bytes per second, or 0 for "none". Anything else needs its unit.
Result<double> parse_bandwidth(std::string_view text);

/// A rate, or "30%" of `bandwidth`, in bytes per second.
Result<double> parse_load(std::string_view text, double bandwidth);

/// "250 MB/s"
std::string format_rate(double bytes_per_second);
std::string format_seconds(double seconds);
/// "+50 us, 1000 MB/s, 30% loaded"
std::string describe_link(const Link& link);

Duration from_seconds(double seconds);

}  // namespace perdure::advisor
