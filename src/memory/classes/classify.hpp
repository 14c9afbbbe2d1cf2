#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "memory/classes/topology.hpp"

namespace perdure::classes {

/// Nodes of one kind that are about equally far. A figure that the firmware doesn't give is 0.
struct MemoryClass {
  /// "local", "remote", "hbm", "cxl", "nvm" or "gpu". Farther ones of a kind are "cxl2" and so on.
  std::string name;
  Numbers nodes;
  std::uint64_t bytes = 0;
  std::uint64_t latency_ns = 0;  ///< This and the next two are of its nearest node.
  std::uint64_t bandwidth_bytes_per_s = 0;
  std::uint64_t distance = 0;
};

/// The classes as seen from `cpus`: "local" first, and then the nearest. Does no I/O.
std::vector<MemoryClass> classify(const Topology& topology, const Numbers& cpus);

/// The first that is there of `wanted`, such as "hbm,local". A name that no machine has is refused.
Result<MemoryClass> choose_class(const std::vector<MemoryClass>& found, std::string_view wanted);

/// This machine's, as seen from the processors that the calling thread may run on.
Result<std::vector<MemoryClass>> find_classes();

}  // namespace perdure::classes
