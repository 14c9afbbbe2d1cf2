#include "memory/pool/requests.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "memory/pool/drain.hpp"
#include "storage/remote/mapping.hpp"

namespace perdure::pool {
namespace {

using remote::check_decoded;
using remote::Commit;
using remote::Op;

constexpr std::size_t most_mapped_extents = 50'000;
constexpr std::size_t most_claims = 1U << 20U;

Status answer_map(Asked& asked, Reply& reply) {
  const std::string socket = asked.in.text();
  const std::uint64_t password = asked.in.fixed64();
  PERDURE_TRY(check_decoded(asked.in));
  PERDURE_ASSIGN(const Handle handle, asked.lease.find(asked.header.handle));
  const std::vector<Extent> extents = handle.segment->extents();
  if (asked.holdings.shaper || handle.use == Use::upload || extents.empty() ||
      extents.size() > most_mapped_extents) {
    return Error{ErrorKind::unsupported, "that can't be mapped"};
  }
  const Backing& backing = asked.holdings.arena.backing();
  const std::uint64_t start =
      round_down(std::ranges::min(extents, {}, &Extent::offset).offset, backing.alignment());
  reply.header.offset = start;
  reply.header.size =
      round_up(std::ranges::max(extents, {}, &Extent::offset).end(), backing.alignment()) - start;
  reply.fields.number(extents.size());
  for (const Extent& extent : extents) {
    reply.fields.number(extent.offset - start);
    reply.fields.number(extent.size);
  }

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("make", "a pair of sockets", errno);
  }
  const Descriptor theirs(ends[1]);
  asked.tenant.grants.push_back({Descriptor(ends[0]), asked.lease_id, handle, asked.header.handle});
  return remote::send_descriptors(socket, password, backing.descriptor(), theirs.get());
}

Status answer_look(Asked& asked, Reply& reply) {
  const std::string key = remote::decode_key(asked.in);
  const bool opens = asked.in.number(1) != 0;
  PERDURE_TRY(check_decoded(asked.in));
  std::vector<remote::Sighting> sightings;
  for (const Shelf::Entry& entry : asked.tenant.shelf.find(key)) {
    sightings.push_back(entry.sighting);
    sightings.back().is_at_work =
        !entry.sighting.is_settled && asked.tenant.leases.contains(entry.lease);
    if (!opens || !entry.segment) continue;
    PERDURE_ASSIGN(sightings.back().handle, asked.lease.add({entry.segment, Use::object}));
  }
  reply.fields.number(asked.tenant.shelf.knows_name() ? 1 : 0);
  encode(reply.fields, sightings);
  return {};
}

Status answer_list(Asked& asked, Reply& reply) {
  const std::string prefix = remote::decode_key(asked.in);
  const std::string after = remote::decode_key(asked.in);
  const bool is_deep = asked.in.number(1) != 0;
  PERDURE_TRY(check_decoded(asked.in));
  encode(reply.fields, asked.tenant.shelf.list(prefix, after, is_deep));
  return {};
}

Status answer_commit(Asked& asked) {
  const Commit commit = remote::decode_commit(asked.in);
  PERDURE_TRY(check_decoded(asked.in));
  Tenant& tenant = asked.tenant;
  if (commit.kind != Commit::Kind::repair) {
    PERDURE_TRY(tenant.check_claim(commit.key, asked.lease_id, commit.claim));
  }
  Handle handle{nullptr, Use::upload};
  if (asked.header.handle != 0) {
    PERDURE_ASSIGN(handle, asked.lease.find(asked.header.handle));
  }
  if (handle.use != Use::upload) return Error{ErrorKind::invalid_argument, "that is no upload"};
  PERDURE_TRY(tenant.shelf.commit(commit, handle.segment, asked.lease_id,
                                  [&](std::uint64_t id) { return tenant.leases.contains(id); }));
  // A pending one may be withdrawn, and tried again.
  if (commit.kind != Commit::Kind::pending && commit.kind != Commit::Kind::if_unchanged) {
    tenant.release(asked.lease_id, asked.header.handle);
  }
  return {};
}

Status answer_on_write(Asked& asked,
                       void (Shelf::*change)(const std::string&, const remote::Stamp&)) {
  const std::string key = remote::decode_key(asked.in);
  const remote::Stamp stamp = remote::decode_stamp(asked.in);
  PERDURE_TRY(check_decoded(asked.in));
  (asked.tenant.shelf.*change)(key, stamp);
  asked.tenant.release(asked.lease_id, asked.header.handle);
  return {};
}

Status answer_claim(Asked& asked, bool claims) {
  const std::string key = remote::decode_key(asked.in);
  const Claim claim{asked.lease_id, asked.in.number()};
  PERDURE_TRY(check_decoded(asked.in));
  auto& all = asked.tenant.claims;
  if (const auto found = all.find(key); found != all.end() && found->second == claim) {
    if (!claims) all.erase(found);
    return {};
  }
  if (!claims) return {};
  PERDURE_TRY(asked.tenant.check_claim(key, asked.lease_id, 0));
  if (all.size() >= most_claims)
    return Error{ErrorKind::no_space, "this name has too many writers"};
  all.emplace(key, claim);
  return {};
}

Status answer_room(const Asked& asked, Reply& reply) {
  const Arena::Usage usage = asked.holdings.arena.usage();
  const std::uint64_t given = asked.tenant.account->quota;
  const std::uint64_t quota = given == 0 ? UINT64_MAX : given;
  const std::uint64_t used = asked.tenant.account->used;
  reply.fields.number(
      std::min(usage.size - std::min(usage.size, usage.used), quota - std::min(quota, used)));
  reply.fields.number(std::min(usage.size, quota));
  return {};
}

Status answer_erase(Tenant& tenant) {
  if (!tenant.claims.empty()) {
    return make_error(ErrorKind::busy, "a writer still publishes {}", tenant.claims.begin()->first);
  }
  PERDURE_TRY(tenant.check_worker(0));
  tenant.shelf.clear();
  tenant.workplace.reset();
  return {};
}

Status fill_reply(Asked& asked, Reply& reply) {
  switch (static_cast<Op>(asked.header.code)) {
    case Op::renew:
      return {};
    case Op::map:
      return answer_map(asked, reply);
    case Op::look:
      return answer_look(asked, reply);
    case Op::list:
      return answer_list(asked, reply);
    case Op::commit:
      return answer_commit(asked);
    case Op::settle:
      return answer_on_write(asked, &Shelf::settle);
    case Op::withdraw:
      return answer_on_write(asked, &Shelf::withdraw);
    case Op::forget:
      return answer_on_write(asked, &Shelf::forget);
    case Op::fall_behind:
      asked.tenant.shelf.forget_name();
      return {};
    case Op::claim:
      return answer_claim(asked, true);
    case Op::unclaim:
      return answer_claim(asked, false);
    case Op::room:
      return answer_room(asked, reply);
    case Op::erase:
      return answer_erase(asked.tenant);
    case Op::leave_work:
      if (asked.tenant.worker == asked.lease_id) asked.tenant.worker = 0;
      return {};
    case Op::measure_work:
      reply.header.size = asked.tenant.work_bytes();
      return {};
    case Op::begin_move:
    case Op::move_lease:
    case Op::move_handle:
    case Op::move_claim:
    case Op::move_piece:
    case Op::move_work:
    case Op::finish_move:
      return answer_mover(asked);
    default:
      return make_error(ErrorKind::unsupported, "it knows no request {}", asked.header.code);
  }
}

}  // namespace

Result<Reply> answer_request(Asked asked) {
  Reply reply;
  PERDURE_TRY(fill_reply(asked, reply));
  return reply;
}

}  // namespace perdure::pool
