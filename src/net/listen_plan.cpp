#include "net/listen_plan.hpp"

#include <algorithm>
#include <tuple>

#include "base/host.hpp"
#include "base/setting_peers.hpp"

namespace perdure::net {
namespace {

using Interfaces = std::vector<Interface>;

/// Best first. IPv6's link-local addresses are left out, since they mean nothing on another host
/// without the name of its interface.
Interfaces usable_interfaces(Interfaces interfaces) {
  std::erase_if(interfaces, [](const Interface& one) {
    return one.address.is_v6 && one.address.is_link_local();
  });
  std::ranges::stable_sort(interfaces, {}, [](const Interface& one) {
    const IpAddress& address = one.address;
    return std::tuple(address.is_loopback(), !one.has_link, address.is_link_local(), address.is_v6);
  });
  return interfaces;
}

ListenPlan plan_for(const IpAddress& address, std::string reason) {
  return {.bound = address, .advertised = address, .reason = std::move(reason)};
}

const Interface* first_among(const Interfaces& interfaces, const std::vector<IpAddress>& wanted) {
  const auto found = std::ranges::find_first_of(interfaces, wanted, {}, &Interface::address);
  return found == interfaces.end() ? nullptr : &*found;
}

Error not_on_this_host(const HostFacts& host, std::string_view what) {
  std::string known;
  for (const Interface& one : usable_interfaces(host.interfaces)) {
    known += fmt::format("{}{} on {}", known.empty() ? "" : ", ", one.address.text(), one.name);
  }
  return make_error(ErrorKind::invalid_argument, "cannot listen: {} has no {}; it has {}",
                    host.name, what, known.empty() ? "no interface that is up" : known);
}

/// A host's name may stand for loopback, or for an address that a container or NAT hides.
Result<ListenPlan> plan_own_address(const HostFacts& host, Interfaces interfaces) {
  if (interfaces.empty()) return not_on_this_host(host, "address");
  if (const IpAddress best = interfaces.front().address; best.is_loopback()) {
    return plan_for(best, "this host has only loopback");
  }
  std::erase_if(interfaces, [](const Interface& one) { return one.address.is_loopback(); });
  const Interface& first = interfaces.front();
  const auto is_rival = [&](const Interface& one) {
    return one.name != first.name || one.address.is_v6 == first.address.is_v6;
  };
  if (std::none_of(interfaces.begin() + 1, interfaces.end(), is_rival)) {
    return plan_for(first.address, fmt::format("this host's only interface, {}", first.name));
  }
  if (const Interface* named = first_among(interfaces, host.look_up(host.name))) {
    return plan_for(named->address,
                    fmt::format("the address of {}, on {}", host.name, named->name));
  }
  return plan_for(
      first.address,
      fmt::format("the first interface, {}, since the name {} gives none", first.name, host.name));
}

Result<ListenPlan> plan_wildcard(const HostFacts& host, Interfaces interfaces, IpAddress wildcard) {
  std::erase_if(interfaces, [&](const auto& one) { return one.address.is_v6 && !wildcard.is_v6; });
  PERDURE_ASSIGN(ListenPlan plan, plan_own_address(host, std::move(interfaces)));
  plan.bound = wildcard;
  plan.reason = "on every interface; peers are given " + plan.advertised.text();
  return plan;
}

Result<ListenPlan> plan_name(const HostFacts& host, const Interfaces& interfaces,
                             const std::string& name) {
  const auto named = std::ranges::find(interfaces, name, &Interface::name);
  if (named != interfaces.end()) return plan_for(named->address, "the address of " + name);
  const std::vector<IpAddress> addresses = host.look_up(name);
  if (const Interface* found = first_among(interfaces, addresses)) {
    return plan_for(found->address, fmt::format("the address of {}, on {}", name, found->name));
  }
  if (addresses.empty()) return not_on_this_host(host, "interface or name " + name);
  const IpAddress& first = addresses.front();
  if (first.is_loopback() && !first.is_v6) return plan_for(first, "the address of " + name);
  return not_on_this_host(host, fmt::format("address {}, which is {}", first.text(), name));
}

Result<ListenPlan> plan_address(const ListenPlace& place, const HostFacts& host) {
  const Interfaces interfaces = usable_interfaces(host.interfaces);
  if (place.host.empty()) return plan_own_address(host, interfaces);
  const std::optional<IpAddress> given = IpAddress::parse(place.host);
  if (!given) return plan_name(host, interfaces, place.host);
  if (place.prefix_bits) {
    const std::string subnet = fmt::format("address in {}/{}", place.host, *place.prefix_bits);
    for (const Interface& one : interfaces) {
      if (!one.address.is_within(*given, *place.prefix_bits)) continue;
      return plan_for(one.address, fmt::format("this host's {}, on {}", subnet, one.name));
    }
    return not_on_this_host(host, subnet);
  }
  if (given->is_wildcard()) return plan_wildcard(host, interfaces, *given);
  // All of 127.0.0.0/8 is this host's, though only one address of it is listed.
  if ((given->is_loopback() && !given->is_v6) || first_among(interfaces, {*given}) != nullptr) {
    return plan_for(*given, "as set");
  }
  return not_on_this_host(host, "address " + place.host);
}

}  // namespace

Result<ListenPlan> plan_listening(const std::string& where, const HostFacts& host) {
  PERDURE_ASSIGN(const ListenPlace place, parse_listen(where));
  PERDURE_ASSIGN(ListenPlan plan, plan_address(place, host));
  plan.port = place.port;
  return plan;
}

Result<ListenPlan> plan_listening(const std::string& where) {
  PERDURE_ASSIGN(std::vector<Interface> interfaces, list_interfaces());
  return plan_listening(where, {host_name(), std::move(interfaces), look_up_host});
}

}  // namespace perdure::net
