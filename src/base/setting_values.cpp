#include "base/setting_values.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure {
namespace {

constexpr std::uint32_t most_threads = 4096;

Error refusal(std::string_view text, std::string_view reason) {
  return make_error(ErrorKind::invalid_argument, "{} {}", in_quotes(text), reason);
}

/// One slash after the colon is enough, since path libraries turn "s3://a" into "s3:/a".
bool is_url(std::string_view text) {
  const std::size_t end =
      lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-");
  return end != 0 && end != std::string::npos && text.substr(end).starts_with(":/");
}

Result<std::string> with_home_expanded(std::string_view text, std::string_view home) {
  if (!text.starts_with('~')) return std::string(text);
  if (text != "~" && !text.starts_with("~/")) {
    return refusal(text, "names a user's home, which is not looked up; write the path in full");
  }
  if (home.empty()) return refusal(text, "needs HOME, which is not set; write the path in full");
  return fmt::format("{}{}", home, text.substr(1));
}

}  // namespace

bool is_word(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower_case(trimmed(text))) != 0;
}

Result<bool> parse_switch(std::string_view text) {
  if (is_word(text, {"true", "yes", "on", "1"})) return true;
  if (is_word(text, {"false", "no", "off", "0"})) return false;
  return refusal(text, "is not true or false");
}

Result<Mode> parse_mode(std::string_view text) {
  if (is_word(text, {"sync"})) return Mode::sync;
  if (is_word(text, {"thread"})) return Mode::thread;
  if (is_word(text, {"async"})) return Mode::async;
  return refusal(text, "is not sync, thread or async");
}

Result<std::uint32_t> parse_version_count(std::string_view text) {
  if (is_word(text, {"all"})) return 0U;
  if (const auto count = whole_number<std::uint32_t>(trimmed(text))) return *count;
  return refusal(text, "is not a number of versions; write one like 3, or 0 to keep all");
}

Result<std::uint32_t> parse_thread_count(std::string_view text) {
  const std::uint32_t count = whole_number<std::uint32_t>(trimmed(text)).value_or(0);
  if (count >= 1 && count <= most_threads) return count;
  return refusal(text, fmt::format("is not a number of threads from 1 to {}", most_threads));
}

Result<std::uint64_t> parse_positive_size(std::string_view text) {
  PERDURE_ASSIGN(const std::uint64_t bytes, parse_size(text));
  if (bytes == 0) return refusal(text, "is not more than zero");
  return bytes;
}

Result<Duration> parse_positive_duration(std::string_view text) {
  PERDURE_ASSIGN(const Duration duration, parse_duration(text));
  if (duration == Duration::zero()) return refusal(text, "is not more than zero");
  return duration;
}

Result<Duration> parse_level_interval(std::string_view text) {
  if (whole_number<int>(trimmed(text)).value_or(0) < 0) return std::chrono::seconds(-1);
  return parse_duration(text);
}

Result<std::string> parse_path(std::string_view text, std::string_view home) {
  if (text.find('\0') != std::string_view::npos) return refusal(text, "holds a null character");
  if (text.size() > 1 && (text.substr(1).starts_with(":\\") || text.substr(1).starts_with(":/"))) {
    return refusal(text, "is a Windows path; give a path on this machine");
  }
  if (is_url(trimmed(text))) {
    return refusal(text, "is a URL, which this version does not support; give a path");
  }
  PERDURE_ASSIGN(const std::string expanded, with_home_expanded(text, home));
  std::error_code error;
  std::string path = std::filesystem::absolute(expanded, error).lexically_normal();
  if (error) return system_failure("find the working directory for", expanded, error.value());
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace perdure
