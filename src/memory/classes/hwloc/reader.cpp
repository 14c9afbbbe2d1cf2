// The hwloc plug-in. It only reports, and leaves all judgement to classify().

#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "memory/classes/topology.hpp"

namespace perdure::classes {
namespace {

Numbers numbers_of(hwloc_const_bitmap_t set) {
  Numbers numbers;
  if (set == nullptr || hwloc_bitmap_weight(set) < 0) return numbers;
  for (int bit = hwloc_bitmap_first(set); bit >= 0; bit = hwloc_bitmap_next(set, bit)) {
    numbers.push_back(static_cast<std::uint32_t>(bit));
  }
  return numbers;
}

std::vector<Rating> ratings_of(hwloc_topology_t machine, hwloc_obj_t node,
                               hwloc_memattr_id_t attribute) {
  unsigned count = 0;
  if (hwloc_memattr_get_initiators(machine, attribute, node, 0, &count, nullptr, nullptr) != 0) {
    return {};
  }
  std::vector<hwloc_location> places(count);
  std::vector<hwloc_uint64_t> values(count);
  if (hwloc_memattr_get_initiators(machine, attribute, node, 0, &count, places.data(),
                                   values.data()) != 0) {
    return {};
  }
  std::vector<Rating> ratings;
  for (std::size_t index = 0; index < places.size(); ++index) {
    const hwloc_location& place = places[index];
    const bool is_set = place.type == HWLOC_LOCATION_TYPE_CPUSET;
    ratings.push_back({numbers_of(is_set ? place.location.cpuset : place.location.object->cpuset),
                       values[index]});
  }
  return ratings;
}

std::map<std::uint32_t, std::uint64_t> distances_to(hwloc_topology_t machine, hwloc_obj_t node) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  if (hwloc_distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                  HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0 ||
      count == 0) {
    return {};
  }
  std::map<std::uint32_t, std::uint64_t> distances;
  const int to = hwloc_distances_obj_index(matrix, node);
  for (std::size_t from = 0; to >= 0 && from < matrix->nbobjs; ++from) {
    distances[matrix->objs[from]->os_index] =
        matrix->values[from * matrix->nbobjs + static_cast<std::size_t>(to)];
  }
  hwloc_distances_release(machine, matrix);
  return distances;
}

Result<Topology> read_nodes(const std::string& xml_file) {
  const auto failure = [&] {
    return system_failure("read the topology of", xml_file.empty() ? "this machine" : xml_file,
                          errno);
  };
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return failure();
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine,
                                                                          hwloc_topology_destroy);
  // Without the processors that a cpuset hides, another socket's memory would seem to have none.
  constexpr unsigned long flags =
      HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
  if (hwloc_topology_set_flags(machine, flags) != 0 ||
      (!xml_file.empty() && hwloc_topology_set_xml(machine, xml_file.c_str()) != 0) ||
      hwloc_topology_load(machine) != 0) {
    return failure();
  }
  Topology topology;
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    topology.push_back(
        {node->os_index, node->attr->numanode.local_memory,
         hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(machine), node->os_index) != 0,
         node->subtype != nullptr ? node->subtype : "", numbers_of(node->cpuset),
         ratings_of(machine, node, HWLOC_MEMATTR_ID_LATENCY),
         ratings_of(machine, node, HWLOC_MEMATTR_ID_BANDWIDTH), distances_to(machine, node)});
  }
  std::ranges::sort(topology, {}, &Node::number);
  return topology;
}

}  // namespace
}  // namespace perdure::classes

extern "C" {

[[gnu::visibility("default")]] const char* perdure_hwloc_release() {
  return perdure::classes::hwloc_plugin_release;
}

[[gnu::visibility("default")]] void perdure_hwloc_read(
    const char* xml_file, perdure::Result<perdure::classes::Topology>* topology) {
  *topology = perdure::without_exceptions([&] { return perdure::classes::read_nodes(xml_file); });
}
}
