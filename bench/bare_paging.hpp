#pragma once

// What a page fault and a round trip cost with nothing of Perdure around them, in seconds each.

#include <cstdint>

#include "base/result.hpp"

namespace perdure::bench {

/// A thread reads each fault from a userfaultfd, and copies in a page that it has at hand.
Result<double> bare_fault_time(std::uint64_t count);

/// A request of 32 bytes and an answer of a page, through TCP on loopback, from another process.
Result<double> bare_round_trip_time(std::uint64_t count);

}  // namespace perdure::bench
