#pragma once

// A machine's NUMA nodes as hwloc sees them. These structs pass between the plug-in and its loader,
// so both must come from one release.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perdure::classes {

/// The kernel's numbers of processors or of nodes, in ascending order.
using Numbers = std::vector<std::uint32_t>;

/// What the firmware says of a node's speed from some processors.
struct Rating {
  Numbers cpus;
  std::uint64_t value = 0;
};

struct Node {
  std::uint32_t number = 0;
  std::uint64_t bytes = 0;
  bool is_allowed = true;  ///< By this process's cpuset.
  std::string subtype;     ///< hwloc's, such as "HBM" or "CXL-DRAM". Often empty.
  Numbers cpus;            ///< Those that it is near, which may have another node as their own.
  std::vector<Rating> latencies_ns;
  std::vector<Rating> bandwidths_mib_per_s;
  std::map<std::uint32_t, std::uint64_t> distances;  ///< From each node, whose own is 10.
};

/// By number.
using Topology = std::vector<Node>;

/// Loads the plug-in, and reads this machine's topology or else one that lstopo has saved.
Result<Topology> read_topology(const std::string& xml_file = "");

/// Raise the last number when this file changes within a release.
inline constexpr const char* hwloc_plugin_release = PERDURE_VERSION_TEXT ", interface 1";

}  // namespace perdure::classes

extern "C" {
using PerdureHwlocRead = void(const char* xml_file,
                              perdure::Result<perdure::classes::Topology>* topology);
}
