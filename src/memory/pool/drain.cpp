#include "memory/pool/drain.hpp"

#include "base/threads.hpp"
#include "base/units.hpp"
#include "storage/remote/url.hpp"

namespace perdure::pool {
namespace {

using remote::Op;
using State = remote::PoolStatus::State;

/// How long the target keeps half a name, and its clients waiting, for a pool that falls silent.
constexpr Duration mover_term = std::chrono::seconds(30);

/// Sends a copy of a tenant, as it was when it began to leave.
class Mover {
 public:
  Mover(const Holdings& holdings, remote::Session& session)
      : holdings_(holdings), session_(session) {}

  Status move(const Tenant& tenant) {
    for (const auto& [id, lease] : tenant.leases) PERDURE_TRY(move_lease(id, lease));
    for (const auto& [key, claim] : tenant.claims) {
      Encoder out;
      out.text(key);
      out.fixed64(claim.lease);
      out.number(claim.token);
      PERDURE_TRY(tell(Op::move_claim, nullptr, out));
    }
    for (const auto& [key, entries] : tenant.shelf.all()) {
      for (const Shelf::Entry& entry : entries) {
        Encoder out;
        out.text(key);
        encode(out, entry.sighting);
        out.fixed64(entry.lease);
        PERDURE_TRY(tell(Op::move_piece, entry.segment.get(), out));
      }
    }
    if (tenant.workplace) PERDURE_TRY(move_work(*tenant.workplace, tenant.worker));
    return tell(Op::finish_move, nullptr, {});
  }

 private:
  /// A request that is under way ends first, and later ones find that the name is leaving.
  Status move_work(Workplace& workplace, std::uint64_t worker) {
    // No lease lapses during a move, so nothing else would end the wait for a stopped writer.
    const Duration patience = holdings_.options.network.patience;
    for (const Instant start = real_clock().now(); !workplace.try_stop();) {
      if (real_clock().now() - start > patience) {
        return make_error(ErrorKind::timeout,
                          "the writer of its tables has been in one request for {}; drain again "
                          "once that goes on, or has lost its lease",
                          format_duration(patience));
      }
      real_clock().sleep(std::chrono::milliseconds(1));
    }
    if (workplace.segment()->size() == 0) return {};
    Encoder out;
    out.fixed64(worker);
    return tell(Op::move_work, workplace.segment().get(), out);
  }

  Status move_lease(std::uint64_t id, const Lease& lease) {
    Encoder terms;
    terms.fixed64(id);
    terms.number(static_cast<std::uint64_t>(lease.term.count()));
    terms.number(lease.next_handle);
    PERDURE_TRY(tell(Op::move_lease, nullptr, terms));
    for (const auto& [number, handle] : lease.handles) {
      Encoder out;
      out.fixed64(id);
      out.number(number);
      out.number(static_cast<std::uint64_t>(handle.use));
      PERDURE_TRY(tell(Op::move_handle, handle.segment.get(), out));
    }
    return {};
  }

  Status tell(Op op, const Segment* segment, const Encoder& fields) {
    if (segment != nullptr && !copies_.contains(segment)) {
      PERDURE_ASSIGN(copies_[segment], copy(*segment));
    }
    return status_of(session_.call({op, segment ? copies_[segment] : 0, 0, 0, fields.bytes()}));
  }

  Result<std::uint64_t> copy(const Segment& segment) {
    const std::uint64_t size = segment.size();
    PERDURE_ASSIGN(const remote::Message made, session_.call({Op::allocate, 0, 0, size}));
    for (std::uint64_t done = 0; done < size;) {
      if (holdings_.stopping) return Error{ErrorKind::wrong_state, "the pool is being stopped"};
      const ByteView run = segment.run_at(done, std::min(size - done, remote::most_data_bytes));
      PERDURE_TRY(session_.call({Op::write, made.header.handle, done, run.size(), {}, run}));
      done += run.size();
    }
    return made.header.handle;
  }

  const Holdings& holdings_;
  remote::Session& session_;
  std::map<const Segment*, std::uint64_t> copies_;
};

Status move_tenant(Holdings& holdings, Tenant& tenant, const std::string& target) {
  PERDURE_ASSIGN(const auto session,
                 remote::Session::open({target, tenant.account->name, mover_term,
                                        holdings.options.network, &holdings.network}));
  // It may have been sent on to this very pool.
  if (session->hops() > 0) {
    return make_error(
        ErrorKind::wrong_state,
        "{} has drained that name to {}, and can't take it back; drain to another pool", target,
        session->address());
  }
  std::unique_lock lock(holdings.mutex);
  Encoder quota;
  quota.optional_number(tenant.own_quota);
  lock.unlock();
  PERDURE_TRY(session->call({Op::begin_move, 0, 0, 0, quota.bytes()}));

  lock.lock();
  tenant.place = Tenant::Place::leaving;
  tenant.revoke_grants([](const Grant&) { return true; });
  const Tenant copy{tenant.account,   {},           tenant.shelf, tenant.leases, tenant.claims,
                    tenant.workplace, tenant.worker};
  lock.unlock();
  PERDURE_TRY(Mover(holdings, *session).move(copy));

  lock.lock();
  tenant.place = Tenant::Place::left;
  tenant.moved_to = target;
  tenant.vacate();
  return {};
}

void drain_all(Holdings& holdings, const std::string& target) {
  std::unique_lock lock(holdings.mutex);
  Status all;
  for (const auto& [name, tenant] : std::map(holdings.tenants)) {
    if (tenant->place == Tenant::Place::left) continue;
    Status moved = Error{ErrorKind::busy, "it is arriving from another pool"};
    if (tenant->is_blank()) {
      tenant->place = Tenant::Place::left;
      tenant->moved_to = target;
      continue;
    }
    if (tenant->place == Tenant::Place::here) {
      Tenant& one = *tenant;
      lock.unlock();
      moved = without_exceptions([&] { return move_tenant(holdings, one, target); });
      lock.lock();
    }
    if (tenant->place == Tenant::Place::leaving) tenant->place = Tenant::Place::here;
    holdings.moved.notify_all();
    if (!moved.ok()) all.also(moved.error().within("cannot move " + name));
  }
  holdings.state = all.ok() ? State::drained : State::serving;
  holdings.drain_failure = all.ok() ? "" : all.error().message;
}

Result<std::uint64_t> id_of_pool(const remote::PoolContact& pool) {
  PERDURE_ASSIGN(
      const auto probe,
      remote::Session::open({pool.address, "", {}, {pool.secret, pool.timeout}, pool.network}));
  return probe->pool_id();
}

/// An error unless it is another pool, which serves.
Result<remote::PoolStatus> status_of_target(const remote::PoolContact& target,
                                            std::uint64_t source_id) {
  PERDURE_ASSIGN(const std::uint64_t id, id_of_pool(target));
  if (id == source_id) {
    return make_error(ErrorKind::invalid_argument, "{} is this pool itself", target.address);
  }
  PERDURE_ASSIGN(remote::PoolStatus status, remote::pool_status(target));
  if (status.state == State::serving) return status;
  return make_error(ErrorKind::wrong_state, "{} is itself drained to {}", target.address,
                    status.drained_to);
}

Status check_takeover(const remote::PoolStatus& from, const remote::PoolStatus& to,
                      const std::string& address) {
  if (from.state != State::serving) {
    if (from.drained_to == address) return {};
    return make_error(ErrorKind::wrong_state, "it is drained to {} already", from.drained_to);
  }
  const std::uint64_t room = to.size - std::min(to.size, to.used_bytes);
  if (from.used_bytes <= room) return {};
  return make_error(ErrorKind::no_space, "it holds {}, and {} has only {} free",
                    format_size(from.used_bytes), address, format_size(room));
}

}  // namespace

Status check_drain(const remote::PoolContact& source, const remote::PoolContact& target) {
  PERDURE_ASSIGN(const std::uint64_t id, id_of_pool(source));
  PERDURE_ASSIGN(const remote::PoolStatus from, remote::pool_status(source));
  PERDURE_ASSIGN(const remote::PoolStatus to, status_of_target(target, id));
  return check_takeover(from, to, target.address);
}

Status begin_drain(Holdings& holdings, const std::string& target) {
  const net::Options& network = holdings.options.network;
  PERDURE_ASSIGN(const std::string address, remote::parse_pool_address(target));
  // Sooner than the operator gives up on this pool.
  const Duration patience = std::min<Duration>(network.patience, std::chrono::seconds(4));
  PERDURE_ASSIGN(
      const remote::PoolStatus other,
      status_of_target({address, network.secret, patience, &holdings.network}, holdings.id));

  const std::lock_guard lock(holdings.mutex);
  PERDURE_TRY(check_takeover(holdings.status(), other, address));
  if (holdings.state != State::serving) return {};
  holdings.drainer =
      start_thread("perdure-drain", [&holdings, address] { drain_all(holdings, address); });
  holdings.state = State::draining;
  holdings.drained_to = address;
  holdings.drain_failure.clear();
  return {};
}

}  // namespace perdure::pool
