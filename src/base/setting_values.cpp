#include "base/setting_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "base/location.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure {
namespace {

constexpr std::uint32_t most_threads = 4096;

/// An S3 key has at most 1024 bytes, and the names in a store need their share.
constexpr std::size_t longest_url = 512;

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

bool is_no_limit(std::string_view text) {
  return is_word(text, {"none", "never", "off", "unlimited"});
}

bool is_bucket_name(std::string_view name) {
  return name.size() >= 3 && name.size() <= 63 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos &&
         name.find_first_not_of(".-") == 0 && name.find_last_not_of(".-") == name.size() - 1 &&
         name.find("..") == std::string::npos;
}

/// `rest` follows "s3:".
Result<std::string> parse_s3_url(std::string_view rest) {
  const auto refuse = [](std::string_view reason) {
    return make_error(ErrorKind::invalid_argument, "the URL {}", reason);
  };
  if (rest.find_first_of("@?") != std::string_view::npos) {
    return refuse(
        "holds \"@\" or \"?\"; write s3://bucket/prefix, and give credentials in "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in an AWS profile");
  }
  std::vector<std::string_view> parts = split(rest, '/');
  std::erase(parts, "");
  if (rest.starts_with("///") || parts.empty() || !is_bucket_name(parts.front())) {
    return refuse(
        "does not start with a bucket's name, which is 3 to 63 lower-case letters, digits, dots "
        "and hyphens; write s3://bucket/prefix, and give a server's address in AWS_ENDPOINT_URL");
  }
  std::string url = "s3:/";
  for (const std::string_view part : parts) {
    const bool has_control = std::ranges::any_of(part, [](unsigned char c) { return c < ' '; });
    if (part == "." || part == ".." || has_control) {
      return refuse(R"(holds ".", ".." or a control character; write its prefix in full)");
    }
    url += fmt::format("/{}", part);
  }
  if (url.size() > longest_url) return refuse(fmt::format("is over {} bytes long", longest_url));
  return url;
}

/// `rest` follows "pool:". The pools' client judges the addresses and options, when it is opened.
Result<std::string> parse_pool_url(std::string_view rest) {
  const std::size_t question = std::min(rest.find('?'), rest.size());
  const std::string options = lower_case(rest.substr(question));
  const auto mentions = [&](std::string_view word) {
    return options.find(word) != std::string::npos;
  };
  if (rest.find('@') != std::string_view::npos ||
      std::ranges::any_of(std::array{"token", "secret", "pass", "key"}, mentions)) {
    return Error{ErrorKind::invalid_argument,
                 "the URL seems to hold a secret; give that in PERDURE_POOL_TOKEN"};
  }
  if (mentions(folder_option)) {
    return Error{ErrorKind::invalid_argument,
                 "the URL has no option \"folder\"; give another name"};
  }
  std::vector<std::string_view> parts = split(rest.substr(0, question), '/');
  std::erase(parts, "");
  if (parts.size() < 2 || parts.front().find(':') == std::string_view::npos) {
    return Error{ErrorKind::invalid_argument,
                 "the URL lacks a pool's address or a name; write pool://host:port/name, or "
                 "pool://a:port,b:port,c:port/name for several"};
  }
  std::string url = "pool://" + lower_case(parts.front());
  for (const std::string_view part : std::span(parts).subspan(1)) url += fmt::format("/{}", part);
  return url.append(rest.substr(question));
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

Result<Placement> parse_placement(std::string_view text) {
  if (is_word(text, {"adaptive", "auto"})) return Placement::adaptive;
  if (is_word(text, {"fastest"})) return Placement::fastest;
  if (is_word(text, {"wait"})) return Placement::wait;
  return refusal(text, "is not adaptive, fastest or wait");
}

Result<Compression> parse_compression(std::string_view text) {
  if (is_word(text, {"auto"})) return Compression::automatic;
  if (is_word(text, {"lz4"})) return Compression::lz4;
  if (is_word(text, {"zstd"})) return Compression::zstd;
  if (is_word(text, {"none"}) || !parse_switch(text).value_or(true)) return Compression::off;
  return refusal(text, "is not auto, off, lz4 or zstd");
}

Result<Eviction> parse_eviction(std::string_view text) {
  if (is_word(text, {"score", "auto"})) return Eviction::score;
  if (is_word(text, {"recency", "lru"})) return Eviction::recency;
  return refusal(text, "is not score or recency");
}

Result<std::optional<Ranking>> parse_ranking(std::string_view text) {
  if (is_word(text, {"", "none"})) return std::nullopt;
  const std::string_view words = trimmed(text);
  const std::string_view first = words.substr(0, words.find_first_of(" \t"));
  const std::string_view metric = trimmed(words.substr(first.size()));
  if (metric.empty() || !is_word(first, {"lowest", "highest"})) {
    return refusal(text, "is not a ranking; write one like `lowest loss` or `highest accuracy`");
  }
  return Ranking{std::string(metric), is_word(first, {"highest"})};
}

Result<std::uint32_t> parse_model_count(std::string_view text) {
  if (is_word(text, {"none"})) return 0U;
  if (const auto count = whole_number<std::uint32_t>(trimmed(text))) return *count;
  return refusal(text, "is not a number of models; write one like 10");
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

Result<std::optional<double>> parse_tolerance_bound(std::string_view text) {
  if (is_word(text, {"", "none", "off"})) return std::nullopt;
  const std::string_view number = trimmed(text);
  const char* const end = number.data() + number.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(number.data(), end, value);
  if (error == std::errc{} && stop == end && std::isfinite(value) && value >= 0) {
    return std::fabs(value);
  }
  return refusal(text, "is not a finite number from 0 up, such as 1e-6, or none");
}

Result<std::uint64_t> parse_size_limit(std::string_view text) {
  if (is_no_limit(text)) return 0U;
  return parse_size(text);
}

Result<std::uint64_t> parse_rate_limit(std::string_view text) {
  if (is_no_limit(text)) return 0U;
  const std::size_t slash = text.find('/');
  const std::string_view size = trimmed(text.substr(0, slash));
  // Sizes ignore letter case, but in a rate "Gb" is how networks write gigabits.
  if (size.ends_with('b') && size != lower_case(size)) {
    return refusal(text, "looks like bits; give bytes per second, like 25 MB/s or 1 GiB/s");
  }
  const bool per_second =
      slash == std::string_view::npos || is_word(text.substr(slash + 1), {"s", "sec", "second"});
  if (auto bytes = parse_size(size); bytes.ok() && per_second) return bytes;
  return refusal(text, "is not a rate; write it like 25 MB/s or 1 GiB/s, or none");
}

Result<Duration> parse_age_limit(std::string_view text) {
  if (is_no_limit(text)) return Duration::zero();
  return parse_duration(text);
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
    return refusal(fmt::format("{}://...", text.substr(0, text.find(':'))),
                   "is a URL; give a path or, for persistent or a named tier, s3://bucket/prefix "
                   "or pool://host:port/name");
  }
  PERDURE_ASSIGN(const std::string expanded, with_home_expanded(text, home));
  std::error_code error;
  std::string path = std::filesystem::absolute(expanded, error).lexically_normal();
  if (error) return system_failure("find the working directory for", expanded, error.value());
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Result<std::string> parse_location(std::string_view text, std::string_view home) {
  const std::string_view url = trimmed(text);
  if (lower_case(url).starts_with("s3:/")) return parse_s3_url(url.substr(3));
  if (lower_case(url).starts_with("pool:/")) return parse_pool_url(url.substr(5));
  return parse_path(text, home);
}

std::string remark_on_path(std::string_view text, std::string_view path) {
  if (!text.starts_with('$') && text.find("/$") == std::string_view::npos) return {};
  return fmt::format("is taken as {}, since variables in a value are not expanded", path);
}

}  // namespace perdure
