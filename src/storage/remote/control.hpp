#pragma once

// What an operator asks of one pool. An address is "host:port".

#include <optional>
#include <string>
#include <vector>

#include "net/network.hpp"

namespace perdure {
class Encoder;
}

namespace perdure::remote {

struct TenantStatus {
  std::string name;
  std::uint64_t used_bytes = 0;
  std::uint64_t quota = 0;  ///< 0 for none.
  std::uint64_t objects = 0;
  std::uint64_t leases = 0;
  std::string moved_to;
};

struct PoolStatus {
  enum class State : std::uint8_t { serving, draining, drained };

  std::string source;  ///< For a user: "DRAM", "NUMA node 2" or a path.
  std::uint64_t size = 0;
  std::uint64_t held_bytes = 0;  ///< Above `size` until enough is freed after a shrink.
  std::uint64_t used_bytes = 0;
  std::uint64_t bytes_read = 0;  ///< Over the network, since it started.
  std::uint64_t bytes_written = 0;
  State state = State::serving;
  std::string drained_to;
  std::string drain_failure;  ///< Of the last drain, after which it serves what is left.
  std::vector<TenantStatus> tenants;
};

void encode(Encoder& out, const PoolStatus& status);

struct PoolContact {
  std::string address;
  net::Secret secret{};
  Duration timeout = std::chrono::seconds(10);
  net::Network* network = &net::real_network();
};

Result<PoolStatus> pool_status(const PoolContact& pool);
inline Result<PoolStatus> pool_status(const std::string& address, const net::Secret& secret) {
  return pool_status({address, secret});
}

/// What is in use above a smaller size stays, and is given back to the host as it is freed.
Status resize_pool(const PoolContact& pool, std::uint64_t size);
/// 0 is no quota, and nothing is the pool's default. What is in use above it stays.
Status set_quota(const PoolContact& pool, const std::string& name,
                 std::optional<std::uint64_t> quota);
/// Starts moving all that it holds to the pool at `target`. Its status tells how that goes.
Status start_drain(const PoolContact& pool, const std::string& target);

}  // namespace perdure::remote
