#include "memory/pool/holdings.hpp"

#include "base/host.hpp"

namespace perdure::pool {
namespace {

/// So many always fit in a message.
constexpr std::size_t most_reported_tenants = 1500;

}  // namespace

Holdings::Holdings(const ServerOptions& given, net::Network& used, std::unique_ptr<Backing> backing)
    : options(given), network(used), id(random_id()), arena(std::move(backing)) {
  if (options.shape) shaper.emplace(*options.shape);
}

std::shared_ptr<Tenant> Holdings::tenant(const std::string& name) {
  if (const auto found = tenants.find(name); found != tenants.end()) return found->second;
  auto made = std::make_shared<Tenant>();
  made->account->name = name;
  apply_quota(*made);
  if (state != remote::PoolStatus::State::serving) {
    made->place = Tenant::Place::left;
    made->moved_to = drained_to;
  }
  return tenants[name] = std::move(made);
}

void Holdings::apply_quota(Tenant& tenant) const {
  tenant.account->quota = tenant.own_quota.value_or(options.quota);
}

remote::PoolStatus Holdings::status() const {
  const Arena::Usage usage = arena.usage();
  remote::PoolStatus status{arena.backing().describe(),
                            usage.size,
                            usage.held,
                            usage.used,
                            bytes_read,
                            bytes_written,
                            state,
                            drained_to,
                            drain_failure};
  for (const auto& [name, one] : tenants) {
    if (one->is_blank() || status.tenants.size() == most_reported_tenants) continue;
    status.tenants.push_back({name, one->account->used, one->account->quota,
                              one->shelf.count_objects(), one->leases.size(), one->moved_to});
  }
  return status;
}

void Holdings::pass_time(Duration passed) {
  for (const auto& entry : tenants) {
    entry.second->age_leases(passed);
    entry.second->reap_grants();
    entry.second->shelf.pass_time(passed);
  }
  std::erase_if(tenants, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->is_blank();
  });
}

}  // namespace perdure::pool
