#include "cluster/fabric/converge.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perdure::fabric {
namespace {

/// Uses up the devices in `spare` that a need accepts, and returns what it then lacks.
std::optional<Need> rest_of(Need need, std::vector<Device>& spare, const std::string& zone) {
  std::uint64_t left = need.amount();
  std::erase_if(spare, [&](const Device& device) {
    const bool is_in_zone = zone.empty() || std::ranges::count(device.zones, zone) > 0;
    if (left == 0 || !is_in_zone || !need.matches(device)) return false;
    left -= std::min(left, need.amount_in(device));
    return true;
  });
  if (left == 0) return std::nullopt;
  if (need.total_bytes > 0) {
    need.total_bytes = left;
  } else {
    need.count = static_cast<std::uint32_t>(left);
  }
  return need;
}

Order difference(const State& state, const System& system, const Order& wanted) {
  Order order{.action = Order::Action::change, .system = system.id};
  const Profile& profile = wanted.profile.value();
  std::vector<Device> spare;
  std::map<std::string, std::size_t> counts;
  order.named = wanted.named;
  for (const Block* block : state.blocks_of(system.id)) {
    ++counts[block->device.kind];
    if (std::erase(order.named, block->id()) == 0) spare.push_back(block->labelled());
  }
  order.is_drift = system.profile.source == profile.source;
  // Between its bounds, a rule decides how many there are.
  const auto is_ruled = [&](const std::string& kind) {
    return order.is_drift && std::ranges::any_of(profile.rules, [&](const Rule& rule) {
             return rule.kind == kind && counts[kind] >= rule.least && counts[kind] <= rule.most;
           });
  };
  std::vector<Need> needs = wanted.needs;
  std::ranges::stable_sort(needs, {}, [&](const Need& need) {
    return std::ranges::count_if(spare, [&](const Device& one) { return need.matches(one); });
  });
  for (const Need& need : needs) {
    const std::optional<Need> rest = rest_of(need, spare, profile.zone);
    if (rest && !is_ruled(need.kind)) order.needs.push_back(*rest);
  }
  for (const Device& device : spare) {
    if (!is_ruled(device.kind)) order.removed.push_back(device.id);
  }
  if (!order.is_drift || system.profile.description != profile.description) {
    order.profile = profile;
    if (profile.occupant.empty()) order.profile->occupant = system.profile.occupant;
  }
  return order;
}

}  // namespace

Answer<std::vector<Order>> converge(const State& state, const std::string& client,
                                    const std::string& stack, const std::vector<Order>& wanted) {
  const auto is_ours = [&](const System& system) {
    return system.owner == client && system.profile.stack == stack;
  };
  std::vector<Order> orders;
  for (const auto& [id, system] : state.systems()) {
    if (is_ours(system) && std::ranges::count(wanted, id, &Order::system) == 0) {
      orders.push_back({.action = Order::Action::destroy, .system = id});
    }
  }
  for (const Order& one : wanted) {
    const System* const system = find_in(state.systems(), one.system);
    if (system == nullptr) {
      orders.push_back(one);
      continue;
    }
    if (!is_ours(*system)) {
      return Refusal(reason::exists,
                     fmt::format("there is a system {} that isn't in {}'s stack {}", one.system,
                                 client, in_quotes(stack)),
                     {"ComputerSystem", "Id", one.system});
    }
    Order order = difference(state, *system, one);
    if (order.profile || !order.named.empty() || !order.needs.empty() || !order.removed.empty()) {
      orders.push_back(std::move(order));
    }
  }
  // Those that only give up blocks go first, so that the others can have them.
  std::stable_partition(orders.begin(), orders.end(), [](const Order& order) {
    return order.named.empty() && order.needs.empty();
  });
  return orders;
}

}  // namespace perdure::fabric
