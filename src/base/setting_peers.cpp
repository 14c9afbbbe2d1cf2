#include "base/setting_peers.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "base/setting_values.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

/// The bounds of kernels/erasure.hpp, which this part can't include. A test compares them.
constexpr std::uint32_t most_scheme_data = 64;
constexpr std::uint32_t most_scheme_parity = 16;

Error bad_peer_value(std::string_view text, std::string_view reason) {
  return make_error(ErrorKind::invalid_argument, "{} {}", in_quotes(text), reason);
}

/// 32 for IPv4, 128 for IPv6, and 0 for what is neither.
std::uint32_t address_bits(const std::string& host) {
  if (host.find('\0') != std::string::npos) return 0;
  in6_addr parsed{};
  if (::inet_pton(AF_INET, host.c_str(), &parsed) == 1) return 32;
  return ::inet_pton(AF_INET6, host.c_str(), &parsed) == 1 ? 128 : 0;
}

bool is_made_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

/// Digits and dots alone are a mistyped address, which a resolver would take for another one.
bool is_host_or_interface_name(std::string_view name) {
  return name.size() <= 253 && !is_made_of(name, "0123456789.") &&
         is_made_of(lower_case(name), "abcdefghijklmnopqrstuvwxyz0123456789.-_");
}

/// Takes the port off the end of `text`. An IPv6 address has one only after a bracket or a prefix.
std::optional<std::string_view> take_port(std::string_view& text) {
  if (!text.empty() && is_made_of(text, "0123456789")) return std::exchange(text, "");
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  if (text.find(':') != colon && text.find_first_of("]/") > colon) return std::nullopt;
  const std::string_view port = trimmed(text.substr(colon + 1));
  text = trimmed(text.substr(0, colon));
  return port;
}

std::string_view without_brackets(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

Result<ListenPlace> parse_listen(std::string_view text) {
  const Error malformed = bad_peer_value(
      text,
      "is not an address, host name, interface or subnet; write it like ib0, 10.1.0.0/16, "
      "10.1.0.7:7400 or [fd00::7]:7400");
  if (text.find("//") != std::string_view::npos) return malformed;
  ListenPlace place;
  std::string_view rest = trimmed(text);
  if (const auto port = take_port(rest)) {
    const auto number = whole_number<std::uint16_t>(*port);
    if (!number) return bad_peer_value(text, "does not end in a port from 0 to 65535");
    place.port = *number;
  }
  if (is_word(rest, {"", "auto"})) return place;
  if (is_word(rest, {"none", "off"})) {
    return bad_peer_value(text, "is not a place to listen; to do without, set redundancy = none");
  }

  const auto parts = split(without_brackets(rest), '/');
  place.host = rest == "*" ? "0.0.0.0" : without_brackets(trimmed(parts.front()));
  const std::uint32_t bits = address_bits(place.host);
  if (parts.size() == 1 && (bits != 0 || is_host_or_interface_name(place.host))) return place;
  if (parts.size() != 2 || bits == 0) return malformed;
  place.prefix_bits = whole_number<std::uint32_t>(trimmed(parts.back()));
  if (place.prefix_bits && *place.prefix_bits <= bits) return place;
  return bad_peer_value(text, fmt::format("needs a prefix length from 0 to {} after \"/\"", bits));
}

Result<Scheme> parse_scheme(std::string_view text) {
  if (is_word(text, {"none"}) || !parse_switch(text).value_or(true)) return Scheme{};
  if (is_word(text, {"partner"})) return Scheme{1, 1};
  if (is_word(text, {"xor"})) return Scheme{7, 1};
  if (is_word(text, {"rs"})) return Scheme{6, 2};

  const auto parts = split(text, ':');
  const bool is_xor = is_word(parts.front(), {"xor"});
  if (parts.size() != 2 || !(is_xor || is_word(parts.front(), {"rs"}))) {
    return bad_peer_value(text, "is not auto, none, partner, xor:K or rs:K+M");
  }
  auto counts = split(parts.back(), '+');
  if (is_xor && counts.size() == 1) counts.emplace_back("1");
  const Scheme scheme{whole_number<std::uint32_t>(trimmed(counts.front())).value_or(0),
                      whole_number<std::uint32_t>(trimmed(counts.back())).value_or(0)};
  if (counts.size() == 2 && scheme.data >= 1 && scheme.data <= most_scheme_data &&
      scheme.parity >= 1 && scheme.parity <= (is_xor ? 1 : most_scheme_parity)) {
    return scheme;
  }
  return bad_peer_value(
      text, is_xor
                ? fmt::format("is not xor:K with K from 1 to {}, like xor:7", most_scheme_data)
                : fmt::format("is not rs:K+M with K from 1 to {} and M from 1 to {}, like rs:6+2",
                              most_scheme_data, most_scheme_parity));
}

Result<Transport> parse_transport(std::string_view text) {
  if (is_word(text, {"auto"})) return Transport::automatic;
  if (is_word(text, {"tcp"})) return Transport::tcp;
  if (is_word(text, {"ucx"})) return Transport::ucx;
  return bad_peer_value(text, "is not auto, tcp or ucx");
}

}  // namespace perdure
