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
Result<std::uint32_t> parse_version_count(std::string_view text);
Result<std::uint32_t> parse_thread_count(std::string_view text);
Result<std::uint64_t> parse_positive_size(std::string_view text);
Result<Duration> parse_positive_duration(std::string_view text);

/// A time, or VeloC's -1 for a level that is turned off, which gives a negative duration.
Result<Duration> parse_level_interval(std::string_view text);

/// Absolute, without "." and ".." or a trailing slash. A leading "~" is `home`. Refuses URLs.
Result<std::string> parse_path(std::string_view text, std::string_view home);

}  // namespace perdure
