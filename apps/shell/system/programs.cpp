#include "system/programs.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> if_executable(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || ::access(path.c_str(), X_OK) != 0) return std::nullopt;
  return fs::absolute(path, error).string();
}

}  // namespace

std::optional<std::string> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return if_executable(name);
  const char* const path = std::getenv("PATH");
  for (const std::string_view folder : split(path == nullptr ? "/usr/bin:/bin" : path, ':')) {
    if (auto program = if_executable(fs::path(folder) / name)) return program;
  }
  return std::nullopt;
}

std::optional<std::string> find_companion(std::string_view name) {
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/self/exe", error);
  if (auto program = if_executable(self.parent_path() / name); program && !error) return program;
  return find_program(name);
}

std::optional<std::string> find_mpi_launcher() {
  for (const std::string_view name : {PERDURE_MPIEXEC, "mpiexec", "mpirun"}) {
    if (auto program = find_program(name)) return program;
  }
  return std::nullopt;
}

}  // namespace perdure::cli
