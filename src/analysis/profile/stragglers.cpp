#include "analysis/profile/stragglers.hpp"

#include <algorithm>
#include <numeric>

namespace perdure {

std::vector<Straggler> find_stragglers(std::vector<PeerTime> times, bool is_waiting,
                                       std::int64_t run_ns) {
  if (times.size() < 2) return {};
  std::ranges::stable_sort(times, {}, &PeerTime::busy_ns);
  const std::size_t others = times.size() - 1;
  std::vector<Straggler> found;
  for (std::size_t i = 0; i < times.size(); ++i) {
    const auto other = [&](std::size_t place) {
      return times[place < i ? place : place + 1].busy_ns;
    };
    const std::int64_t usual_ns = std::midpoint(other((others - 1) / 2), other(others / 2));
    const std::int64_t own_ns = times[i].busy_ns;
    const std::int64_t lost_ns = is_waiting ? usual_ns - own_ns : own_ns - usual_ns;
    if (lost_ns > 0 && lost_ns >= std::min(own_ns, usual_ns) / 2 && lost_ns >= run_ns / 100) {
      found.push_back({times[i].peer, own_ns, usual_ns, lost_ns});
    }
  }
  return found;
}

}  // namespace perdure
