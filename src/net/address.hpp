#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perdure::net {

struct IpAddress {
  bool is_v6 = false;
  std::array<std::uint8_t, 16> bytes{};  ///< IPv4 has the first four.

  /// Digits only; no name is looked up.
  static std::optional<IpAddress> parse(const std::string& text);
  std::string text() const;

  bool is_wildcard() const { return bytes == decltype(bytes){}; }
  bool is_loopback() const;
  bool is_link_local() const;
  bool is_within(const IpAddress& subnet, std::uint32_t prefix_bits) const;

  bool operator==(const IpAddress&) const = default;
};

struct Endpoint {
  IpAddress host;
  std::uint16_t port = 0;

  /// "10.1.0.7:7400" or "[fd00::7]:7400".
  static std::optional<Endpoint> parse(std::string_view text);
  std::string text() const;

  /// Nothing for null, or for a family other than IP. IPv4 in IPv6's clothing comes out as IPv4.
  static std::optional<Endpoint> from_system(const sockaddr* address);
  /// Returns the size of what it wrote.
  socklen_t to_system(sockaddr_storage& address) const;
};

/// One address of an interface that is up.
struct Interface {
  std::string name;
  IpAddress address;
  bool has_link = true;
};

/// In the kernel's order.
Result<std::vector<Interface>> list_interfaces();

/// None if the name is unknown.
std::vector<IpAddress> look_up_host(const std::string& name);

}  // namespace perdure::net
