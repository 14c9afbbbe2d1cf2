#pragma once

// What the `listen` setting comes to on one host.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "net/address.hpp"

namespace perdure::net {

struct ListenPlan {
  IpAddress bound;
  IpAddress advertised;    ///< Differs only when `bound` is the wildcard.
  std::uint16_t port = 0;  ///< The first to try; 0 for any.
  std::string reason;      ///< Why that address, for a user.

  /// Several listeners may share a host, so a given port stands for sixteen.
  std::uint16_t last_port() const {
    return static_cast<std::uint16_t>(port == 0 ? 0 : std::min(port + 15, 65535));
  }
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
