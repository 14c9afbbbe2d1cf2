#pragma once

// What the advisor knows of a workload, and of the runs that it has timed.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perdure::advisor {

/// What paging a whole run takes, in the words of perdure_far_statistics. It holds no time.
struct Traffic {
  double remote_faults = 0;
  double sequential_faults = 0;
  double local_faults = 0;
  double reads = 0;
  double writes = 0;
  double bytes_read = 0;
  double bytes_written = 0;
  double bytes_touched = 0;
  double bytes_evicted = 0;

  void add(const Traffic& other, double weight = 1);
  double bytes_moved() const { return bytes_read + bytes_written; }
};

struct CurvePoint {
  double share = 1;
  Traffic traffic;
  /// The fetches that each further equal part of the region would have saved, had it been local.
  std::vector<double> refaults;
};

/// All of a workload's far regions that have one name.
struct Region {
  std::string name;
  std::uint64_t size = 0;
  std::vector<CurvePoint> curve;  ///< By falling share, all below 1.
  std::uint64_t untouched = 0;    ///< Never used, so it takes no memory even when it is local.
  std::uint64_t least_cache = 0;  ///< What stays local at any share.
};

/// A command and its signature, which is `local_seconds` and the regions' curves.
struct Workload {
  std::string name;
  std::vector<std::string> command;
  std::string folder;  ///< Where the command runs.
  double local_seconds = 0;
  std::vector<Region> regions;

  std::uint64_t size() const;
  /// The memory that its regions take when they are local.
  std::uint64_t used() const;
};

/// The local share of each region of a workload, in their order.
using Shares = std::vector<double>;

struct Link {
  double latency_seconds = 0;  ///< Beyond that of a pool on this host.
  double bandwidth = 0;        ///< In bytes per second; 0 if only the hosts limit it.
  double load = 0;             ///< What others move over it, in bytes per second.

  double utilisation() const { return bandwidth > 0 ? load / bandwidth : 0; }
};

struct Run {
  std::shared_ptr<const Workload> workload;
  Shares shares;
  Link link;
  double seconds = 0;
  double local_seconds = 0;  ///< With all of it local, at about the same time.

  double slowdown() const { return seconds / local_seconds; }
};

/// Nothing if the share is below all that were profiled. Above them it errs on the high side.
std::optional<Traffic> traffic_at(const Region& region, double share);
/// Each region has a cache of its own, so their traffic adds up.
std::optional<Traffic> traffic_at(const Workload& workload, const Shares& shares);

std::uint64_t freed_bytes(const Workload& workload, const Shares& shares);
/// The pools hold all of a far region, including what is in its cache.
std::uint64_t pooled_bytes(const Workload& workload, const Shares& shares);

/// As in PERDURE_FAR_LOCAL: "0.25", or "grid=0.25,*=0.5". A region that is left out is local.
Result<Shares> parse_shares(const Workload& workload, std::string_view text);
std::string format_shares(const Workload& workload, const Shares& shares);

Status check_workload_name(std::string_view name);

}  // namespace perdure::advisor
