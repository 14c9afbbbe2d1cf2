#pragma once

// Replays a trace of jobs on the same hardware twice: built into fixed servers, and pooled in each
// rack. Both go through the allocator, in the order of arrival, with later jobs filling what the
// earliest that waits can't use.

#include <array>

#include "base/result.hpp"
#include "cluster/fabric/device.hpp"

namespace perdure::fabric {

/// Hosts, GPUs, blocks of memory and drives.
inline constexpr std::array<const char*, 4> replayed_kinds{kind::compute, kind::gpu, kind::memory,
                                                           kind::drive};
template <class T>
using ByKind = std::array<T, replayed_kinds.size()>;

struct TracedJob {
  double submitted = 0;
  double seconds = 0;
  ByKind<std::uint32_t> needs{};
};

struct Assumptions {
  std::uint32_t racks = 4;
  std::uint32_t servers = 8;  ///< In each rack.
  ByKind<std::uint32_t> each_server{1, 4, 4, 4};
  ByKind<double> busy_watts{500, 500, 15, 15};
  ByKind<double> idle_watts{150, 60, 8, 6};
  std::uint64_t memory_block_bytes = 64ULL << 30;
  std::uint32_t enclosure_slots = 8;
  double enclosure_watts = 120;  ///< For its switch and fans, while it is on.
  double compose_seconds = 60;
  double slowdown = 1.05;  ///< Of a job that has any pooled device.
};

struct ReplayOutcome {
  std::size_t finished = 0;
  std::size_t impossible = 0;
  double makespan = 0;
  double mean_wait = 0;
  double p95_wait = 0;
  double kilowatt_hours = 0;
  ByKind<double> utilisation{};  ///< The work done, over what could have been by the makespan.
  ByKind<double> stranded{};     ///< The share that was idle, and out of any other job's reach.
};

/// CSV with a heading. Errors start with the line.
Result<std::vector<TracedJob>> parse_trace(std::string_view text, std::uint64_t memory_block_bytes);
/// A mix of CPU, GPU, large-memory and storage jobs, that ask for `load` of the hosts.
std::vector<TracedJob> make_trace(std::size_t count, std::uint64_t seed, double load,
                                  const Assumptions& assumed);

ReplayOutcome replay(std::vector<TracedJob> jobs, const Assumptions& assumed, bool is_composed);

}  // namespace perdure::fabric
