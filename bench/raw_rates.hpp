#pragma once

// What the link and the erasure code do with nothing of Perdure around them.

#include <cstdint>
#include <utility>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure::bench {

Result<std::pair<Descriptor, Descriptor>> connect_on_loopback();

/// Bytes a second through one TCP connection on loopback, with a thread at each end.
Result<double> loopback_rate(std::uint64_t bytes);

/// Bytes of data a second from which ISA-L makes all rows of parity, on one thread.
double isal_rate(Scheme scheme, std::uint64_t bytes);

}  // namespace perdure::bench
