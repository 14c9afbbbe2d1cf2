#include "memory/classes/topology.hpp"

#include <dlfcn.h>

#include "base/plugin.hpp"

namespace perdure::classes {
namespace {

constexpr std::string_view hwloc_plugin_name = "perdure/libperdure-hwloc.so";

Result<PerdureHwlocRead*> load_hwloc_plugin() {
  const std::optional<std::string> path = find_plugin(hwloc_plugin_name);
  if (!path) {
    return make_error(ErrorKind::unsupported,
                      "this Perdure has no hwloc plug-in ({} is not among its libraries); install "
                      "hwloc 2.5 or later (on Debian, libhwloc-dev), and build and install "
                      "Perdure again",
                      hwloc_plugin_name);
  }
  void* const plugin = ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (plugin == nullptr) {
    return make_error(ErrorKind::unsupported,
                      "the hwloc plug-in can't be loaded: {}; it needs hwloc on this node (on "
                      "Debian, libhwloc15)",
                      ::dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
  }
  auto* const release =
      reinterpret_cast<PerdureHwlocRelease*>(::dlsym(plugin, "perdure_hwloc_release"));
  auto* const read = reinterpret_cast<PerdureHwlocRead*>(::dlsym(plugin, "perdure_hwloc_read"));
  const std::string_view found = release == nullptr ? "unknown" : release();
  if (found == hwloc_plugin_release && read != nullptr) return read;
  return make_error(ErrorKind::unsupported,
                    "{} is from another release ({}) than this Perdure ({}); install both again",
                    *path, found, hwloc_plugin_release);
}

}  // namespace

Result<Topology> read_topology(const std::string& xml_file) {
  PERDURE_ASSIGN(PerdureHwlocRead* const read, load_hwloc_plugin());
  Result<Topology> topology = Error{};
  read(xml_file.c_str(), &topology);
  return topology;
}

}  // namespace perdure::classes
