#pragma once

#include "memory/pool/arena.hpp"
#include "memory/pool/shelf.hpp"
#include "memory/pool/workplace.hpp"
#include "storage/remote/part.hpp"

namespace perdure::pool {

using Use = remote::Part::Use;

struct Handle {
  std::shared_ptr<Segment> segment;
  Use use = Use::memory;
};

struct Connection {
  net::Channel& channel;
  std::atomic<bool> is_transferring = false;
};

/// What one process has borrowed. It ends with the last of its connections, or after a silence.
struct Lease {
  Duration term{};
  Duration silence{};
  std::vector<Connection*> connections;
  std::uint64_t next_handle = 1;
  std::map<std::uint64_t, Handle> handles;

  Result<Handle> find(std::uint64_t handle) const;
  Result<std::uint64_t> add(Handle handle);
};

struct Claim {
  std::uint64_t lease = 0;
  std::uint64_t token = 0;

  bool operator==(const Claim&) const = default;
};

/// A mapping that a client has, or may still be using. See storage/remote/mapping.hpp.
struct Grant {
  Descriptor tether;
  std::uint64_t lease = 0;
  Handle handle;
  std::uint64_t number = 0;
};

/// All that a pool has under one name. The pool's lock guards it.
struct Tenant {
  enum class Place : std::uint8_t { here, leaving, left, arriving };

  std::shared_ptr<Account> account = std::make_shared<Account>();
  std::optional<std::uint64_t> own_quota;
  Shelf shelf;
  std::map<std::uint64_t, Lease> leases;
  std::map<std::string, Claim> claims;
  std::shared_ptr<Workplace> workplace;
  std::uint64_t worker = 0;  ///< The lease that has the workplace, as long as it lasts.
  std::vector<Grant> grants;

  Place place = Place::here;
  std::string moved_to;
  std::uint64_t mover = 0;  ///< While it is arriving: the lease of the pool that it comes from.

  /// Whether a writer may commit `key`; `token` is 0 unless it has claimed that.
  Status check_claim(const std::string& key, std::uint64_t lease, std::uint64_t token) const;
  /// `busy` if another lease has the workplace.
  Status check_worker(std::uint64_t lease) const;
  void release(std::uint64_t lease, std::uint64_t handle);
  void end_lease(std::uint64_t lease);
  void age_leases(Duration passed);
  /// Takes back the mappings that `is_taken` picks, and forgets those that their clients have
  /// closed.
  void revoke_grants(const std::function<bool(const Grant&)>& is_taken);
  void reap_grants();
  /// Keeps only the account, the quota and where it is.
  void vacate();
  std::uint64_t work_bytes() const { return workplace ? workplace->segment()->size() : 0; }
  /// Whether there is nothing to remember.
  bool is_blank() const;
};

}  // namespace perdure::pool
