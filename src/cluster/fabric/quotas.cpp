// The planner's checks of what a client may hold.

#include <algorithm>

#include "cluster/fabric/planner.hpp"

namespace perdure::fabric {
namespace {

/// The blocks that count against a client's quota, and its systems.
std::pair<std::set<std::string>, std::set<std::string>> holdings_of(const State& state,
                                                                    const std::string& owner) {
  std::set<std::string> blocks;
  std::set<std::string> systems;
  for (const auto& [id, system] : state.systems()) {
    if (system.owner == owner) systems.insert(id);
  }
  for (const auto& [id, intent] : state.intents()) {
    if (intent.client != owner) continue;
    systems.insert(intent.systems.begin(), intent.systems.end());
    for (const Move& move : intent.moves) blocks.insert(move.block);
  }
  for (const auto& [id, block] : state.blocks()) {
    if (!block.is_kept() && block.system.empty()) continue;
    const Reservation* const reservation = find_in(state.reservations(), block.reservation);
    const Chunk* const chunk = find_in(state.chunks(), block.chunk);
    if (systems.contains(block.system) || block.reserved_by == owner ||
        (reservation && reservation->client == owner) || (chunk && chunk->client == owner)) {
      blocks.insert(id);
    }
  }
  return {std::move(blocks), std::move(systems)};
}

}  // namespace

Answer<> check_quota(const State& state, const std::string& owner, const Quota& quota,
                     const Names& added, const Names& removed, int more_systems) {
  if (quota.empty()) return {};
  auto [blocks, systems] = holdings_of(state, owner);
  const auto tally = [&state](const std::set<std::string>& ids, std::size_t system_count) {
    std::map<std::string, std::size_t> counts{{"systems", system_count}};
    for (const std::string& id : ids) ++counts[state.blocks().at(id).device.kind];
    return counts;
  };
  auto before = tally(blocks, systems.size());
  for (const std::string& id : removed) {
    if (!state.blocks().at(id).is_kept()) blocks.erase(id);
  }
  blocks.insert(added.begin(), added.end());
  auto after = tally(blocks, systems.size() + more_systems);
  for (const auto& [what, most] : quota) {
    if (after[what] <= most || after[what] <= before[what]) continue;
    Refusal refusal(reason::over_limit, fmt::format("{} would hold {} {}, and has a quota of {}",
                                                    owner, after[what], what, most));
    refusal.constraint = "quota";
    return refusal;
  }
  return {};
}

Answer<> check_least_quota(const State& state, const std::vector<Order>& orders,
                           const Circumstances& given) {
  const System* const first = find_in(state.systems(), orders.front().system);
  const std::string owner = first ? first->owner : given.client.name;
  const Quota quota = given.quota_of ? given.quota_of(owner) : Quota();
  if (quota.empty()) return {};
  std::set<std::string> counted = holdings_of(state, owner).first;
  Names added;
  Names removed;
  int systems = 0;
  for (const Order& order : orders) {
    systems += order.action == Order::Action::create ? 1 : 0;
    std::ranges::copy(order.removed, std::back_inserter(removed));
    if (order.action == Order::Action::destroy) {
      --systems;
      for (const Block* block : state.blocks_of(order.system)) removed.push_back(block->id());
    }
    std::ranges::copy(order.named, std::back_inserter(added));
    for (const Need& need : order.needs) {
      std::multimap<std::uint64_t, std::string, std::greater<>> by_size;
      for (const auto& [id, block] : state.blocks()) {
        if (counted.contains(id) || !need.matches(block.labelled())) continue;
        by_size.emplace(need.amount_in(block.device), id);
      }
      std::uint64_t amount = 0;
      for (auto next = by_size.begin(); next != by_size.end() && amount < need.amount(); ++next) {
        amount += next->first;
        added.push_back(*counted.insert(next->second).first);
      }
    }
  }
  for (Names* ids : {&added, &removed}) {
    std::erase_if(*ids, [&](const std::string& id) { return !state.blocks().contains(id); });
  }
  return check_quota(state, owner, quota, added, removed, systems);
}

}  // namespace perdure::fabric
