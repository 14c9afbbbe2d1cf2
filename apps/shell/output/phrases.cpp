#include "output/phrases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>

#include "base/units.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t few = 5;

}  // namespace

std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular)
                        : fmt::format("{} {}", count, plural);
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::string first_few(const std::vector<std::string>& items) {
  if (items.size() <= few) return joined(items);
  return fmt::format("{} and {} more", joined({items.begin(), items.begin() + few}),
                     items.size() - few);
}

std::string describe_ranks(const std::set<std::uint32_t>& ranks) {
  std::vector<std::string> runs;
  for (auto next = ranks.begin(); next != ranks.end();) {
    const std::uint32_t first = *next;
    std::uint32_t last = first;
    while (++next != ranks.end() && *next == last + 1) ++last;
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + first_few(runs);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("@%+=:,./_-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + '\'';
}

std::string format_time(WallTime time) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

Duration age_of(WallTime time) { return std::max(real_clock().wall() - time, Duration::zero()); }

std::string format_age(WallTime time) {
  return format_duration(std::chrono::floor<std::chrono::seconds>(age_of(time)));
}

}  // namespace perdure::cli
