#pragma once

#include <thread>

#include "memory/pool/shaper.hpp"
#include "memory/pool/tenant.hpp"
#include "storage/remote/control.hpp"

namespace perdure::pool {

/// What a pool's threads share.
struct Holdings {
  Holdings(const ServerOptions& given, net::Network& used, std::unique_ptr<Backing> backing);

  // With `mutex` held:

  /// Makes it if need be, as one that has left if the pool drains.
  std::shared_ptr<Tenant> tenant(const std::string& name);
  void apply_quota(Tenant& tenant) const;
  remote::PoolStatus status() const;
  /// Ends the leases that have lapsed, and forgets what nobody needs.
  void pass_time(Duration passed);

  const ServerOptions options;
  net::Network& network;
  const std::uint64_t id;
  Arena arena;
  std::optional<Shaper> shaper;
  std::atomic<std::uint64_t> bytes_read = 0;
  std::atomic<std::uint64_t> bytes_written = 0;
  std::atomic<bool> stopping = false;

  std::mutex mutex;
  std::condition_variable moved;
  std::map<std::string, std::shared_ptr<Tenant>> tenants;
  remote::PoolStatus::State state = remote::PoolStatus::State::serving;
  std::string drained_to;
  std::string drain_failure;
  std::jthread drainer;  ///< Last, so that it is joined first.
};

}  // namespace perdure::pool
