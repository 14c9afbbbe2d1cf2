#pragma once

// The requests that take no time, and are answered with the pool's lock held.

#include "memory/pool/holdings.hpp"

namespace perdure::pool {

struct Reply {
  remote::Header header;
  Encoder fields;
};

/// A request on a lease that is held, of a tenant that is here or that this lease is bringing.
struct Asked {
  Holdings& holdings;
  Tenant& tenant;
  std::uint64_t lease_id;
  Lease& lease;
  const remote::Header& header;
  Decoder in;
};

/// Any but hello, allocate, read, write, work and those that need no lease.
Result<Reply> answer_request(Asked asked);

}  // namespace perdure::pool
