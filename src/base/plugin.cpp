#include "base/plugin.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace perdure {
namespace {

namespace fs = std::filesystem;

}  // namespace

// dladdr may give a relative path, which is wrong once the application has changed its folder.
std::string own_folder() {
  const auto address = reinterpret_cast<std::uintptr_t>(&own_folder);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t start = std::strtoull(line.c_str(), &rest, 16);
    const std::size_t path = line.find('/');
    if (path != std::string::npos && start <= address &&
        address < std::strtoull(rest + 1, nullptr, 16)) {
      return fs::path(line.substr(path)).parent_path();
    }
  }
  return {};
}

std::optional<std::string> find_plugin(std::string_view name) {
  const fs::path own = own_folder();
  for (const fs::path& folder : {own, own / PERDURE_BIN_TO_LIB, own / "../lib", own / "lib"}) {
    const fs::path path = (folder / name).lexically_normal();
    if (path.is_absolute() && ::access(path.c_str(), F_OK) == 0) return path.string();
  }
  return std::nullopt;
}

Result<void*> load_plugin_entry(const Plugin& plugin) {
  const std::string file = fmt::format("perdure/libperdure-{}.so", plugin.name);
  const std::optional<std::string> path = find_plugin(file);
  if (!path) {
    return make_error(ErrorKind::unsupported,
                      "this Perdure has no {} plug-in ({} is not among its libraries); install {}, "
                      "and build and install Perdure again",
                      plugin.title, file, plugin.needed_to_build);
  }
  void* const library = ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) {
    return make_error(ErrorKind::unsupported,
                      "the {} plug-in can't be loaded: {}; this node needs {}", plugin.title,
                      ::dlerror(),  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
                      plugin.needed_to_run);
  }
  auto* const release = reinterpret_cast<const char* (*)()>(
      ::dlsym(library, fmt::format("perdure_{}_release", plugin.name).c_str()));
  const std::string_view found = release == nullptr ? "unknown" : release();
  void* const entry = ::dlsym(library, plugin.entry);
  if (found == plugin.release && entry != nullptr) return entry;
  return make_error(ErrorKind::unsupported,
                    "{} is from another release ({}) than this Perdure ({}); install both again",
                    *path, found, plugin.release);
}

}  // namespace perdure
