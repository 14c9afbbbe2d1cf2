#include "net/address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "base/text.hpp"

namespace perdure::net {

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address{.is_v6 = text.find(':') != std::string::npos};
  const int family = address.is_v6 ? AF_INET6 : AF_INET;
  if (::inet_pton(family, text.c_str(), address.bytes.data()) != 1) return std::nullopt;
  return address;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_v6 ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
  return text.data();
}

bool IpAddress::is_loopback() const { return is_v6 ? *this == parse("::1") : bytes[0] == 127; }

bool IpAddress::is_link_local() const {
  return is_within(*parse("fe80::"), 10) || is_within(*parse("169.254.0.0"), 16);
}

bool IpAddress::is_within(const IpAddress& subnet, std::uint32_t prefix_bits) const {
  for (std::uint32_t bit = 0; bit < prefix_bits; ++bit) {
    if (((bytes.at(bit / 8) ^ subnet.bytes.at(bit / 8)) & (0x80 >> bit % 8)) != 0) return false;
  }
  return is_v6 == subnet.is_v6;
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view digits = text.substr(0, colon);
  const bool in_brackets = digits.starts_with('[') && digits.ends_with(']');
  if (in_brackets) digits = digits.substr(1, digits.size() - 2);
  const auto host = IpAddress::parse(std::string(digits));
  const auto port = whole_number<std::uint16_t>(text.substr(colon + 1));
  if (!host || !port || host->is_v6 != in_brackets) return std::nullopt;
  return Endpoint{*host, *port};
}

std::string Endpoint::text() const {
  return host.is_v6 ? fmt::format("[{}]:{}", host.text(), port)
                    : fmt::format("{}:{}", host.text(), port);
}

std::optional<Endpoint> Endpoint::from_system(const sockaddr* address) {
  Endpoint endpoint;
  if (address != nullptr && address->sa_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, address, sizeof v4);
    std::memcpy(endpoint.host.bytes.data(), &v4.sin_addr, sizeof v4.sin_addr);
    endpoint.port = ntohs(v4.sin_port);
    return endpoint;
  }
  if (address == nullptr || address->sa_family != AF_INET6) return std::nullopt;
  sockaddr_in6 v6{};
  std::memcpy(&v6, address, sizeof v6);
  endpoint.host.is_v6 = !IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr);
  const std::size_t skipped = endpoint.host.is_v6 ? 0 : 12;
  std::memcpy(endpoint.host.bytes.data(), v6.sin6_addr.s6_addr + skipped, 16 - skipped);
  endpoint.port = ntohs(v6.sin6_port);
  return endpoint;
}

socklen_t Endpoint::to_system(sockaddr_storage& address) const {
  if (host.is_v6) {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&v6.sin6_addr, host.bytes.data(), sizeof v6.sin6_addr);
    std::memcpy(&address, &v6, sizeof v6);
    return sizeof v6;
  }
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  std::memcpy(&v4.sin_addr, host.bytes.data(), sizeof v4.sin_addr);
  std::memcpy(&address, &v4, sizeof v4);
  return sizeof v4;
}

Result<std::vector<Interface>> list_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return system_failure("list", "the network interfaces", errno);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto endpoint = Endpoint::from_system(entry->ifa_addr);
    if (!endpoint || (entry->ifa_flags & IFF_UP) == 0) continue;
    // A further address of an interface may have a label, as in "eth0:1".
    const std::string_view name = split(entry->ifa_name, ':').front();
    interfaces.push_back(
        {std::string(name), endpoint->host, (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  return interfaces;
}

std::vector<IpAddress> look_up_host(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<IpAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = Endpoint::from_system(entry->ai_addr)) addresses.push_back(found->host);
  }
  return addresses;
}

}  // namespace perdure::net
