#pragma once

// Wording that the verbs share.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace perdure::cli {

/// "1 version", "3 versions". `plural` is needed where adding an "s" won't do.
std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = "");

std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");

/// "a, b, c and 7 more"
std::string first_few(const std::vector<std::string>& items);

/// "rank 3", "ranks 0-5, 9"
std::string describe_ranks(const std::set<std::uint32_t>& ranks);

/// As one word of a shell command that the user can paste.
std::string shell_word(std::string_view text);

/// "2030-01-31T12:00:00Z"
std::string format_time(WallTime time);

/// Never negative, though clocks differ between nodes.
Duration age_of(WallTime time);

/// "3 min 20 s", in whole seconds.
std::string format_age(WallTime time);

}  // namespace perdure::cli
