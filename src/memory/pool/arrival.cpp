#include "memory/pool/drain.hpp"

namespace perdure::pool {
namespace {

Status begin_arrival(Asked& asked) {
  const std::optional<std::uint64_t> quota = asked.in.optional_number();
  PERDURE_TRY(remote::check_decoded(asked.in));
  Tenant& tenant = asked.tenant;
  if (!tenant.shelf.all().empty() || tenant.work_bytes() > 0 || tenant.leases.size() > 1) {
    return Error{ErrorKind::exists,
                 "it has that name in use already, perhaps for the same data's parity; drain to "
                 "another pool"};
  }
  tenant.place = Tenant::Place::arriving;
  tenant.mover = asked.lease_id;
  if (!tenant.own_quota) tenant.own_quota = quota;
  asked.holdings.apply_quota(tenant);
  tenant.account->is_exempt = true;
  return {};
}

Status take_lease(Asked& asked) {
  const std::uint64_t id = asked.in.fixed64();
  const Lease lease{.term = Duration(asked.in.number(INT64_MAX / 2)),
                    .next_handle = asked.in.number()};
  PERDURE_TRY(remote::check_decoded(asked.in));
  asked.tenant.leases.emplace(id, lease);
  return {};
}

Status take_handle(Asked& asked, std::shared_ptr<Segment> segment) {
  const auto lease = asked.tenant.leases.find(asked.in.fixed64());
  const std::uint64_t number = asked.in.number();
  const auto use = static_cast<Use>(asked.in.number(static_cast<std::uint64_t>(Use::object)));
  asked.in.require(lease != asked.tenant.leases.end() && segment);
  PERDURE_TRY(remote::check_decoded(asked.in));
  lease->second.handles.emplace(number, Handle{std::move(segment), use});
  return {};
}

Status take_claim(Asked& asked) {
  const std::string key = remote::decode_key(asked.in);
  const Claim claim{asked.in.fixed64(), asked.in.number()};
  asked.in.require(asked.tenant.leases.contains(claim.lease));
  PERDURE_TRY(remote::check_decoded(asked.in));
  asked.tenant.claims.emplace(key, claim);
  return {};
}

Status take_piece(Asked& asked, std::shared_ptr<Segment> segment) {
  const std::string key = remote::decode_key(asked.in);
  Shelf::Entry entry{remote::decode_sighting(asked.in), std::move(segment), asked.in.fixed64()};
  PERDURE_TRY(remote::check_decoded(asked.in));
  asked.tenant.shelf.add(key, std::move(entry));
  return {};
}

Status take_work(Asked& asked, std::shared_ptr<Segment> segment) {
  const std::uint64_t worker = asked.in.fixed64();
  asked.in.require(segment != nullptr);
  PERDURE_TRY(remote::check_decoded(asked.in));
  asked.tenant.workplace = std::make_shared<Workplace>(std::move(segment));
  asked.tenant.worker = worker;
  return {};
}

}  // namespace

Status answer_mover(Asked& asked) {
  const auto op = static_cast<remote::Op>(asked.header.code);
  if (op == remote::Op::begin_move) return begin_arrival(asked);
  if (asked.tenant.place != Tenant::Place::arriving) {
    return Error{ErrorKind::wrong_state, "no name is arriving"};
  }
  Handle handle;
  if (asked.header.handle != 0) {
    PERDURE_ASSIGN(handle, asked.lease.find(asked.header.handle));
  }
  if (op == remote::Op::move_lease) return take_lease(asked);
  if (op == remote::Op::move_handle) return take_handle(asked, handle.segment);
  if (op == remote::Op::move_claim) return take_claim(asked);
  if (op == remote::Op::move_piece) return take_piece(asked, handle.segment);
  if (op == remote::Op::move_work) return take_work(asked, handle.segment);
  asked.lease.handles.clear();
  asked.tenant.place = Tenant::Place::here;
  asked.tenant.account->is_exempt = false;
  asked.holdings.moved.notify_all();
  return {};
}

}  // namespace perdure::pool
