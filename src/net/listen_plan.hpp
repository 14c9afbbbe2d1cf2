#pragma once

// What the `listen` setting comes to on one host.

#include <functional>
#include <string>
#include <vector>

#include "net/address.hpp"

namespace perdure::net {

/// How many ports are tried from the one that the setting gives.
inline constexpr std::uint32_t ports_in_range = 16;

struct ListenPlan {
  IpAddress bound;
  IpAddress advertised;    ///< Differs only when `bound` is the wildcard.
  std::uint16_t port = 0;  ///< The first to try; 0 for any.
  std::string reason;      ///< Why that address, for a user.
};

struct HostFacts {
  std::string name;
  std::vector<Interface> interfaces;
  /// Called only when the answer matters, since it may wait for a name server.
  std::function<std::vector<IpAddress>(const std::string& name)> look_up;
};

Result<ListenPlan> plan_listening(const std::string& where, const HostFacts& host);

/// The same, on this host.
Result<ListenPlan> plan_listening(const std::string& where);

}  // namespace perdure::net
