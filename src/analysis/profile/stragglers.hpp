#pragma once

#include <cstdint>
#include <vector>

namespace perdure {

/// What one of several peers spent on something that they all do.
struct PeerTime {
  std::int64_t peer = 0;
  std::int64_t busy_ns = 0;
};

struct Straggler {
  std::int64_t peer = 0;
  std::int64_t busy_ns = 0;
  std::int64_t usual_ns = 0;  ///< The median of the others.
  std::int64_t lost_ns = 0;
};

/// Those that took half as long again as is usual, by at least 1% of the run. With `is_waiting`
/// it is the other way round: the one who is late waits least, as the others wait for it.
std::vector<Straggler> find_stragglers(std::vector<PeerTime> times, bool is_waiting,
                                       std::int64_t run_ns);

}  // namespace perdure
