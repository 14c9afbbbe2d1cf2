#include "base/plugin.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace perdure {
namespace {

namespace fs = std::filesystem;

/// Of the library or program that holds this code. dladdr may give a relative path, which is wrong
/// once the application has changed its folder.
fs::path own_folder() {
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

}  // namespace

std::optional<std::string> find_plugin(std::string_view name) {
  const fs::path own = own_folder();
  for (const fs::path& folder : {own, own / PERDURE_BIN_TO_LIB, own / "../lib", own / "lib"}) {
    const fs::path path = (folder / name).lexically_normal();
    if (path.is_absolute() && ::access(path.c_str(), F_OK) == 0) return path.string();
  }
  return std::nullopt;
}

}  // namespace perdure
