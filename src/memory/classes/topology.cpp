#include "memory/classes/topology.hpp"

#include "base/plugin.hpp"

namespace perdure::classes {
namespace {

constexpr Plugin hwloc_plugin{
    .name = "hwloc",
    .release = hwloc_plugin_release,
    .entry = "perdure_hwloc_read",
    .title = "hwloc",
    .needed_to_build = "hwloc 2.5 or later (on Debian, libhwloc-dev)",
    .needed_to_run = "hwloc (on Debian, libhwloc15)",
};

}  // namespace

Result<Topology> read_topology(const std::string& xml_file) {
  PERDURE_ASSIGN(PerdureHwlocRead* const read, load_plugin<PerdureHwlocRead>(hwloc_plugin));
  Result<Topology> topology = Error{};
  read(xml_file.c_str(), &topology);
  return topology;
}

}  // namespace perdure::classes
