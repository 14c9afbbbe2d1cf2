#pragma once

#include "checkpoint/redundancy/source.hpp"

namespace perdure {

/// A stream from the first of those servers that gives it. If a server fails, it goes on from the
/// same byte at the next. It fails once all have, since it last got any.
Result<std::unique_ptr<Stream>> open_peer_stream(net::Network& network, const net::Options& options,
                                                 const StreamName& name, const Addresses& addresses,
                                                 Reach reach);

}  // namespace perdure
