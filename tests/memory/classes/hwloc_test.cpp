#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "memory/classes/classify.hpp"

#ifdef PERDURE_HAVE_HWLOC
#include <hwloc.h>
#include <unistd.h>

#include <array>
#endif

namespace perdure::classes {
namespace {

#ifdef PERDURE_HAVE_HWLOC

/// Two sockets, each with DRAM, HBM that only its bandwidth gives away, and a CXL expander.
void save_rated_machine(const std::string& path) {
  const char* const layout = "pack:2 [numa(memory=1GB)] [numa(memory=1GB)] [numa(memory=1GB)] pu:2";
  hwloc_topology_t machine = nullptr;
  ASSERT_EQ(hwloc_topology_init(&machine), 0);
  ASSERT_EQ(hwloc_topology_set_synthetic(machine, layout), 0);
  ASSERT_EQ(hwloc_topology_load(machine), 0);
  std::array<hwloc_obj_t, 6> nodes{};
  std::array<hwloc_uint64_t, 36> distances{};
  for (unsigned to = 0; to < nodes.size(); ++to) {
    nodes[to] = hwloc_get_numanode_obj_by_os_index(machine, to);
    for (unsigned from = 0; from < nodes.size(); ++from) {
      distances[from * nodes.size() + to] = (from / 3 == to / 3 ? 10 : 21) + 2 * (to % 3);
    }
    for (unsigned socket = 0; socket < 2; ++socket) {
      hwloc_location from{HWLOC_LOCATION_TYPE_CPUSET};
      from.location.cpuset = hwloc_get_obj_by_type(machine, HWLOC_OBJ_PACKAGE, socket)->cpuset;
      const unsigned hop = socket == to / 3 ? 0 : 70;
      hwloc_memattr_set_value(machine, HWLOC_MEMATTR_ID_LATENCY, nodes[to], &from, 0,
                              std::array{90U, 120U, 250U}[to % 3] + hop);
      hwloc_memattr_set_value(machine, HWLOC_MEMATTR_ID_BANDWIDTH, nodes[to], &from, 0,
                              hop > 0 ? 20'000 : std::array{200'000U, 800'000U, 30'000U}[to % 3]);
    }
  }
  auto* const matrix = hwloc_distances_add_create(
      machine, "NUMALatency", HWLOC_DISTANCES_KIND_FROM_OS | HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  EXPECT_EQ(hwloc_distances_add_values(machine, matrix, 6, nodes.data(), distances.data(), 0), 0);
  EXPECT_EQ(hwloc_distances_add_commit(machine, matrix, 0), 0);
  EXPECT_EQ(hwloc_topology_export_xml(machine, path.c_str(), 0), 0);
  hwloc_topology_destroy(machine);
}

TEST(Hwloc, AttributesAndDistancesOfASavedMachineGiveItsClasses) {
  const std::string path = fmt::format("{}perdure-machine-{}.xml", testing::TempDir(), ::getpid());
  save_rated_machine(path);
  const Result<Topology> topology = read_topology(path);
  ::unlink(path.c_str());
  ASSERT_TRUE(topology.ok()) << topology.error().message;

  std::vector<std::string> rows;
  for (const MemoryClass& one : classify(*topology, {2, 3})) {
    rows.push_back(fmt::format("{} {} {} {} {}", one.name, one.nodes.at(0), one.latency_ns,
                               one.bandwidth_bytes_per_s / mib, one.distance));
  }
  EXPECT_THAT(rows, testing::ElementsAre("local 3 90 200000 10", "hbm 4 120 800000 12",
                                         "remote 0 160 20000 21", "hbm2 1 190 20000 23",
                                         "cxl 5 250 30000 14", "cxl2 2 320 20000 25"));
  EXPECT_FALSE(read_topology(path).ok());
}

#else

TEST(Hwloc, WithoutItTheErrorSaysWhatToInstall) {
  ASSERT_TRUE(find_classes().is(ErrorKind::unsupported));
  EXPECT_THAT(find_classes().error().message, testing::HasSubstr("libhwloc-dev"));
}

#endif

}  // namespace
}  // namespace perdure::classes
