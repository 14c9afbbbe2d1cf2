#include "memory/pool/tenant.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "base/units.hpp"

namespace perdure::pool {
namespace {

constexpr std::size_t most_handles = 1U << 20U;

bool is_closed_by_client(const Grant& grant) {
  char ignored = 0;
  const ssize_t size = ::recv(grant.tether.get(), &ignored, 1, MSG_DONTWAIT);
  return size == 0 || (size < 0 && errno == ECONNRESET);
}

}  // namespace

Result<Handle> Lease::find(std::uint64_t handle) const {
  const auto found = handles.find(handle);
  if (found != handles.end()) return found->second;
  return make_error(ErrorKind::invalid_argument, "this lease has no handle {}", handle);
}

Result<std::uint64_t> Lease::add(Handle handle) {
  if (handles.size() >= most_handles) {
    return Error{ErrorKind::no_space, "this process has too many objects open"};
  }
  handles.emplace(next_handle, std::move(handle));
  return next_handle++;
}

Status Tenant::check_claim(const std::string& key, std::uint64_t lease, std::uint64_t token) const {
  const auto claim = claims.find(key);
  if (claim == claims.end()) {
    if (token == 0) return {};
    return Error{ErrorKind::denied, "this writer is fenced off, since it has lost its claim"};
  }
  if (claim->second == Claim{lease, token}) return {};
  const auto holder = leases.find(claim->second.lease);
  return make_error(
      token == 0 ? ErrorKind::busy : ErrorKind::denied,
      "another writer publishes it, until that closes, dies or is silent for {}",
      format_duration(holder == leases.end() ? Duration::zero() : holder->second.term));
}

Status Tenant::check_worker(std::uint64_t lease) const {
  const auto holder = leases.find(worker);
  if (worker == lease || holder == leases.end()) return {};
  return make_error(
      ErrorKind::busy,
      "another writer has its tables open, until that closes, dies or is silent for {}",
      format_duration(holder->second.term));
}

void Tenant::release(std::uint64_t lease, std::uint64_t handle) {
  if (handle == 0) return;
  // Before the memory can be zeroed.
  revoke_grants([&](const Grant& grant) { return grant.lease == lease && grant.number == handle; });
  leases.at(lease).handles.erase(handle);
}

void Tenant::end_lease(std::uint64_t lease) {
  if (place == Place::arriving && lease == mover) {
    place = Place::here;
    account->is_exempt = false;
    return vacate();
  }
  revoke_grants([&](const Grant& grant) { return grant.lease == lease; });
  std::erase_if(claims, [&](const auto& claim) { return claim.second.lease == lease; });
  const auto ended = leases.extract(lease);
  if (ended.empty()) return;
  // One that has stopped halfway would keep its memory. The others are left to hear what happened.
  for (Connection* const connection : ended.mapped().connections) {
    if (connection->is_transferring) connection->channel.interrupt();
  }
}

void Tenant::age_leases(Duration passed) {
  std::vector<std::uint64_t> lapsed;
  for (auto& [id, lease] : leases) {
    if (place != Place::here && (place != Place::arriving || id != mover)) continue;
    lease.silence += passed;
    if (lease.silence > lease.term) lapsed.push_back(id);
  }
  for (const std::uint64_t id : lapsed) end_lease(id);
}

void Tenant::revoke_grants(const std::function<bool(const Grant&)>& is_taken) {
  std::erase_if(grants, [&](const Grant& grant) {
    if (!is_taken(grant)) return false;
    ::shutdown(grant.tether.get(), SHUT_WR);
    // A reader finds out after its copy. A writer that was stopped in one would go on with it.
    return grant.handle.use != Use::memory || is_closed_by_client(grant);
  });
}

void Tenant::reap_grants() { std::erase_if(grants, is_closed_by_client); }

void Tenant::vacate() {
  revoke_grants([](const Grant&) { return true; });
  shelf.clear();
  leases.clear();
  claims.clear();
  workplace.reset();
}

bool Tenant::is_blank() const {
  return place == Place::here && !own_quota && shelf.all().empty() && leases.empty() &&
         grants.empty() && account->used == 0;
}

}  // namespace perdure::pool
