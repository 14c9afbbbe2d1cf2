#include "storage/remote/url.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "kernels/digest.hpp"
#include "net/address.hpp"

namespace perdure::remote {
namespace {

constexpr std::array<std::string_view, 5> url_options{"parity", "timeout", "lease", "direct",
                                                      "transport"};
constexpr std::array<std::string_view, 3> transport_words{"auto", "tcp", "ucx"};
constexpr Duration least_lease = std::chrono::milliseconds(100);
constexpr Duration longest_wait = std::chrono::hours(24 * 365);

bool is_name_character(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '-' || letter == '_' || letter == '.';
}

Result<Duration> parse_url_time(std::string_view text, Duration least) {
  PERDURE_ASSIGN(const Duration time, parse_positive_duration(text));
  if (time >= least && time <= longest_wait) return time;
  return make_error(ErrorKind::invalid_argument, "{} is not between {} ms and a year",
                    in_quotes(text), least.count() / 1'000'000);
}

Status set_url_option(Url& url, const std::string& key, std::string_view value) {
  if (key == "parity") {
    const auto parity = whole_number<std::uint32_t>(value);
    if (!parity || *parity >= url.pools.size()) {
      return make_error(ErrorKind::invalid_argument,
                        "{} is not a number below that of the pools, {}", in_quotes(value),
                        url.pools.size());
    }
    url.parity = *parity;
  } else if (key == "timeout") {
    PERDURE_ASSIGN(url.timeout, parse_url_time(value, std::chrono::milliseconds(1)));
  } else if (key == "lease") {
    PERDURE_ASSIGN(url.lease, parse_url_time(value, least_lease));
  } else if (key == "direct") {
    PERDURE_ASSIGN(url.direct, parse_switch(value));
  } else {
    const auto* const word = std::ranges::find(transport_words, lower_case(value));
    if (word == transport_words.end()) {
      return make_error(ErrorKind::invalid_argument, "{} is not auto, tcp or ucx",
                        in_quotes(value));
    }
    url.transport = static_cast<Transport>(word - transport_words.begin());
  }
  return {};
}

Status set_url_options(Url& url, std::string_view query) {
  for (const std::string_view option : split(query, '&')) {
    if (trimmed(option).empty()) continue;
    const std::size_t equals = option.find('=');
    const std::string key = lower_case(trimmed(option.substr(0, equals)));
    // The value isn't quoted: it may be a secret that someone hoped to pass here.
    if (std::ranges::find(url_options, key) == url_options.end()) {
      return make_error(ErrorKind::invalid_argument, "it has no option {}; the options are {}",
                        in_quotes(key), fmt::join(url_options, ", "));
    }
    const auto value = equals == std::string_view::npos ? "" : trimmed(option.substr(equals + 1));
    if (const Status set = set_url_option(url, key, value); !set.ok()) {
      return set.error().within(key);
    }
  }
  return {};
}

Result<Url> parse_after_scheme(std::string_view text) {
  if (text.find('@') != std::string_view::npos) {
    return make_error(ErrorKind::invalid_argument, "it holds \"@\"; give the secret in {}",
                      token_variable);
  }
  const std::size_t question = std::min(text.find('?'), text.size());
  std::vector<std::string_view> path = split(text.substr(0, question), '/');
  std::erase(path, "");
  if (path.size() < 2) return Error{ErrorKind::invalid_argument, "write pool://host:port/name"};

  Url url;
  for (const std::string_view given : split(path.front(), ',')) {
    PERDURE_ASSIGN(std::string address, parse_pool_address(given));
    if (std::ranges::find(url.pools, address) != url.pools.end()) {
      return make_error(ErrorKind::invalid_argument, "it names {} twice", address);
    }
    url.pools.push_back(std::move(address));
  }
  if (url.pools.size() > most_pools) {
    return make_error(ErrorKind::invalid_argument, "it names over {} pools", most_pools);
  }
  url.name = fmt::format("{}", fmt::join(path.begin() + 1, path.end(), "/"));
  PERDURE_TRY(check_tenant_name(url.name));
  url.parity = url.pools.size() > 1 ? 1 : 0;
  PERDURE_TRY(set_url_options(url, text.substr(std::min(question + 1, text.size()))));
  return url;
}

std::string url_time(Duration time) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  return count % 1000 == 0 ? fmt::format("{}s", count / 1000) : fmt::format("{}ms", count);
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  constexpr std::string_view scheme = "pool:/";
  text = trimmed(text);
  auto url = lower_case(text).starts_with(scheme)
                 ? parse_after_scheme(text.substr(scheme.size()))
                 : Error{ErrorKind::invalid_argument, "write pool://host:port/name"};
  if (url.ok()) return url;
  return url.error().within("bad pool URL");
}

std::string Url::text() const {
  const Url plain;
  std::vector<std::string> options;
  if (parity != (pools.size() > 1 ? 1 : 0)) options.push_back(fmt::format("parity={}", parity));
  if (timeout != plain.timeout) options.push_back("timeout=" + url_time(timeout));
  if (lease != plain.lease) options.push_back("lease=" + url_time(lease));
  if (!direct) options.emplace_back("direct=false");
  if (transport != plain.transport) {
    options.push_back(
        fmt::format("transport={}", transport_words.at(static_cast<std::size_t>(transport))));
  }
  return options.empty() ? locate() : fmt::format("{}?{}", locate(), fmt::join(options, "&"));
}

std::string Url::locate(std::string_view key) const {
  return fmt::format("pool://{}/{}{}{}", fmt::join(pools, ","), name, key.empty() ? "" : "/", key);
}

Result<std::string> parse_pool_address(std::string_view text) {
  text = trimmed(text);
  if (const auto endpoint = net::Endpoint::parse(text); endpoint && endpoint->port != 0) {
    return endpoint->text();
  }
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && colon > 0) {
    const std::string_view host = text.substr(0, colon);
    const auto port = whole_number<std::uint16_t>(text.substr(colon + 1));
    if (port.value_or(0) != 0 && std::ranges::all_of(host, is_name_character)) {
      return fmt::format("{}:{}", lower_case(host), *port);
    }
  }
  return make_error(ErrorKind::invalid_argument, "{} is not a host and a port, as in node7:7500",
                    in_quotes(text));
}

Status check_tenant_name(std::string_view name) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part != "." && part != ".." &&
           std::ranges::all_of(part, is_name_character);
  };
  if (name.size() <= longest_name && std::ranges::all_of(split(name, '/'), is_part)) return {};
  return make_error(ErrorKind::invalid_argument,
                    "{} is not a name of up to {} letters, digits, \"-\", \"_\", \".\" and \"/\"",
                    in_quotes(name), longest_name);
}

Result<net::Secret> secret_of(std::string_view token) {
  const std::string own = token.empty() ? environment_value(token_variable) : std::string(token);
  // One that was read from a file often ends in a line break.
  const std::string_view bare = trimmed(own);
  if (bare.empty()) {
    return make_error(ErrorKind::denied,
                      "{} isn't set; give a pool and its clients the same secret there, such as "
                      "the output of `openssl rand -hex 16`",
                      token_variable);
  }
  net::Secret secret;
  std::ranges::copy(hmac_sha256(bytes_of(bare), bytes_of("perdure pool")), secret.begin());
  return secret;
}

Result<Url> url_or_default(std::string_view text) {
  if (!text.empty()) return Url::parse(text);
  const std::string preset = environment_value(url_variable);
  if (preset.empty()) {
    return make_error(ErrorKind::invalid_argument,
                      "no pool is named; pass pool://host:port/name, or set {} to it",
                      url_variable);
  }
  auto url = Url::parse(preset);
  if (url.ok()) return url;
  return url.error().within(url_variable);
}

}  // namespace perdure::remote
