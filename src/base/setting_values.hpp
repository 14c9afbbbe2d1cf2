#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "base/settings.hpp"

// The kinds of value that settings take. An error quotes the text and says what was expected.

namespace perdure {

/// Whether `text` is one of the lower-case `words`, in any letter case and with any blanks around.
bool is_word(std::string_view text, std::initializer_list<std::string_view> words);

Result<bool> parse_switch(std::string_view text);
Result<Mode> parse_mode(std::string_view text);
Result<Placement> parse_placement(std::string_view text);
Result<Compression> parse_compression(std::string_view text);
Result<Eviction> parse_eviction(std::string_view text);
/// "lowest loss", "highest accuracy", or nothing for "none".
Result<std::optional<Ranking>> parse_ranking(std::string_view text);
Result<std::uint32_t> parse_model_count(std::string_view text);
Result<std::uint32_t> parse_version_count(std::string_view text);
Result<std::uint32_t> parse_thread_count(std::string_view text);
Result<std::uint64_t> parse_positive_size(std::string_view text);
Result<Duration> parse_positive_duration(std::string_view text);

/// A finite number that isn't negative, or nothing for "none".
Result<std::optional<double>> parse_tolerance_bound(std::string_view text);

/// Each gives 0 for "none" or "never".
Result<std::uint64_t> parse_size_limit(std::string_view text);
Result<std::uint64_t> parse_rate_limit(std::string_view text);
Result<Duration> parse_age_limit(std::string_view text);

/// A time, or VeloC's -1 for a level that is turned off, which gives a negative duration.
Result<Duration> parse_level_interval(std::string_view text);

/// Absolute, without "." and ".." or a trailing slash. A leading "~" is `home`. Refuses URLs.
Result<std::string> parse_path(std::string_view text, std::string_view home);

/// The same, or "s3://bucket/prefix" or "pool://host:port/name?options" without doubled or trailing
/// slashes. An error never quotes a URL, which may hold credentials.
Result<std::string> parse_location(std::string_view text, std::string_view home);

/// What to tell the user of a path that was written as `text`; usually nothing.
std::string remark_on_path(std::string_view text, std::string_view path);

}  // namespace perdure
