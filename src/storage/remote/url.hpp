#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "net/network.hpp"

namespace perdure::remote {

inline constexpr std::size_t most_pools = 16;
inline constexpr std::size_t longest_name = 255;
inline constexpr const char* token_variable = "PERDURE_POOL_TOKEN";
inline constexpr const char* url_variable = "PERDURE_POOL";

/// "pool://a:7500,b:7500,c:7500/name?parity=1&timeout=10s"
struct Url {
  std::vector<std::string> pools;  ///< Each "host:port".
  std::string name;                ///< The tenant, which has a quota and objects of its own.
  std::uint32_t parity = 0;        ///< How many pools may be lost. Of several, 1 unless given.
  Duration timeout = std::chrono::seconds(10);  ///< Longest silence of a pool.
  Duration lease = std::chrono::minutes(5);     ///< Longest silence of this process.
  bool direct = true;                           ///< Whether to map a pool that is on this host.
  Transport transport = Transport::automatic;

  /// Takes "pool:/a:1/name" too, as path libraries leave it. Does no I/O.
  static Result<Url> parse(std::string_view text);
  /// With only the options that aren't at their defaults. It parses to the same.
  std::string text() const;
  /// "pool://a:7500/name/key", for messages.
  std::string locate(std::string_view key = "") const;

  std::uint32_t data_pieces() const { return static_cast<std::uint32_t>(pools.size()) - parity; }
};

/// "host:port" or "[v6]:port", without blanks. The port isn't 0.
Result<std::string> parse_pool_address(std::string_view text);

Status check_tenant_name(std::string_view name);

/// The secret that `token` stands for. An empty one stands for this process's PERDURE_POOL_TOKEN,
/// and it is an error if that isn't set.
Result<net::Secret> secret_of(std::string_view token = "");

/// `text`, or PERDURE_POOL if that is empty.
Result<Url> url_or_default(std::string_view text);

}  // namespace perdure::remote
