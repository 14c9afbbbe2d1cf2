#include "storage/remote/control.hpp"

#include "storage/remote/session.hpp"
#include "storage/remote/url.hpp"

namespace perdure::remote {
namespace {

/// A pool takes the memory before it answers, at this rate or better.
constexpr std::uint64_t slowest_growth_per_second = 256 * mib;

Result<Message> ask_pool(const PoolContact& pool, const Request& request) {
  PERDURE_ASSIGN(const std::string address, parse_pool_address(pool.address));
  PERDURE_ASSIGN(const auto session,
                 Session::open({address, "", {}, {pool.secret, pool.timeout}, pool.network}));
  return session->call(request);
}

}  // namespace

void encode(Encoder& out, const PoolStatus& status) {
  out.text(status.source);
  for (const std::uint64_t count :
       {status.size, status.held_bytes, status.used_bytes, status.bytes_read, status.bytes_written,
        static_cast<std::uint64_t>(status.state)}) {
    out.number(count);
  }
  out.text(status.drained_to);
  out.text(status.drain_failure);
  out.number(status.tenants.size());
  for (const TenantStatus& tenant : status.tenants) {
    out.text(tenant.name);
    for (const std::uint64_t count :
         {tenant.used_bytes, tenant.quota, tenant.objects, tenant.leases}) {
      out.number(count);
    }
    out.text(tenant.moved_to);
  }
}

Result<PoolStatus> pool_status(const PoolContact& pool) {
  PERDURE_ASSIGN(const Message reply, ask_pool(pool, {Op::status}));
  Decoder in(reply.fields);
  PoolStatus status{in.text(),
                    in.number(),
                    in.number(),
                    in.number(),
                    in.number(),
                    in.number(),
                    static_cast<PoolStatus::State>(in.number(2)),
                    in.text(),
                    in.text()};
  status.tenants.resize(in.count(6));
  for (TenantStatus& tenant : status.tenants) {
    tenant = {in.text(), in.number(), in.number(), in.number(), in.number(), in.text()};
  }
  PERDURE_TRY(check_decoded(in));
  return status;
}

Status resize_pool(const PoolContact& pool, std::uint64_t size) {
  PERDURE_ASSIGN(const PoolStatus before, pool_status(pool));
  PoolContact patient = pool;
  const std::uint64_t change = std::max(size, before.size) - std::min(size, before.size);
  patient.timeout +=
      std::chrono::seconds(std::min<std::uint64_t>(change / slowest_growth_per_second, 86'400));
  return status_of(ask_pool(patient, {Op::resize, 0, 0, size}));
}

Status set_quota(const PoolContact& pool, const std::string& name,
                 std::optional<std::uint64_t> quota) {
  PERDURE_TRY(check_tenant_name(name));
  Encoder out;
  out.text(name);
  out.optional_number(quota);
  return status_of(ask_pool(pool, {Op::set_quota, 0, 0, 0, out.bytes()}));
}

Status start_drain(const PoolContact& pool, const std::string& target) {
  PERDURE_ASSIGN(const std::string address, parse_pool_address(target));
  Encoder out;
  out.text(address);
  return status_of(ask_pool(pool, {Op::drain, 0, 0, 0, out.bytes()}));
}

}  // namespace perdure::remote
