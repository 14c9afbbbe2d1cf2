#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "options.hpp"

namespace workloads {

class Worker;

struct Parameter {
  const char* name;
  double usual;
  double least;
  double most;
  const char* meaning;
};

/// It decides a region's block size and local share, unless the options do.
enum class Use {
  hot,       ///< All of it, all the time. It stays local.
  random,    ///< Small blocks.
  in_order,  ///< Large blocks.
};

struct RegionPlan {
  const char* name;
  Use use;
  const char* meaning;
};

/// Those of several workers are added up.
struct Outcome {
  std::uint64_t checksum = 0;
  std::vector<std::uint64_t> events;  ///< Of a simulation: how many in each step.
};

using Measures = std::vector<std::pair<const char*, double>>;

struct Workload {
  const char* name;
  const char* summary;
  std::vector<RegionPlan> regions;
  std::vector<Parameter> parameters;
  Outcome (*run)(Worker&, const Options&);
  /// What a simulation is run for. It is null for a workload that can't be partitioned.
  Measures (*measure)(const Options&, const std::vector<std::uint64_t>& events);
};

Workload kv_workload();
Workload agents_workload();
Workload scan_workload();
Workload spikes_workload();

}  // namespace workloads
