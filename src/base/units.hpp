#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace perdure {

/// "512", "64 MiB", "1.5GB". A bare number is bytes.
Result<std::uint64_t> parse_size(std::string_view text);

/// "250ms", "10s", "5 min", "1h30m", "7d". A bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

/// "1.5 GiB"
std::string format_size(std::uint64_t bytes);

/// "52 ms", "3 min 20 s"
std::string format_duration(Duration duration);

}  // namespace perdure
