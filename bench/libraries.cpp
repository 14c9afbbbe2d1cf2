#include "libraries.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/host.hpp"

namespace perdure::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libveloc-client.so";

fs::path library_path(const Plan& plan, Library library) {
  if (library == Library::perdure) {
    // Ours lies beside libperdure, which this program has loaded.
    Dl_info origin{};
    if (::dladdr(::dlsym(RTLD_DEFAULT, "perdure_open"), &origin) == 0) return {};
    return fs::absolute(origin.dli_fname).replace_filename(library_name);
  }
  const fs::path in_lib64 = fs::path(plan.peer) / "lib64" / library_name;
  return fs::exists(in_lib64) ? in_lib64 : fs::path(plan.peer) / "lib" / library_name;
}

}  // namespace

void isolate_environment() {
  for (const std::string prefix : {"PERDURE_", "VELOC_"}) {
    for (const char* key : {"CONFIG", "SCRATCH", "PERSISTENT", "LOG_PREFIX", "META", "CHKSUM"}) {
      ::unsetenv((prefix + key).c_str());
    }
  }
  std::vector<std::string> tier_variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("PERDURE_TIER_") || text.starts_with("VELOC_TIER_")) {
      tier_variables.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : tier_variables) ::unsetenv(name.c_str());
  ::unsetenv("BENCH_RESTART");
  ::setenv("PERDURE_JOB_ID", fmt::format("bench-{:x}", random_id()).c_str(), 1);
}

Status check_peer(const Plan& plan) {
  for (const fs::path& part :
       {library_path(plan, Library::veloc), fs::path(plan.peer) / "bin" / "veloc-backend"}) {
    if (!fs::exists(part)) {
      return make_error(ErrorKind::not_found, "--peer needs an installed VeloC, but {} is missing",
                        part.string());
    }
  }
  if ((plan.folder + plan.memory_folder).find_first_of(" \t") != std::string::npos) {
    return Error{ErrorKind::invalid_argument, "VeloC can't use a path with blanks; change --dir"};
  }
  return check_peer_is_idle();
}

Status check_peer_is_idle() {
  std::ifstream file(fmt::format("/dev/shm/veloc-backend-ready-{}", ::getuid()), std::ios::binary);
  ProcessId backend = this_process();
  if (!file.read(reinterpret_cast<char*>(&backend.pid), sizeof backend.pid)) return {};
  if (is_running(backend) == false) return {};
  return make_error(ErrorKind::exists,
                    "a veloc-backend of this user is running already, as process {}; stop it, or "
                    "leave out --peer",
                    backend.pid);
}

std::map<std::string, std::string> variables_for(const Plan& plan, Library library) {
  std::string search = library_path(plan, library).parent_path();
  const char* const inherited = std::getenv("LD_LIBRARY_PATH");
  if (inherited != nullptr && *inherited != '\0') search += std::string(":") + inherited;
  std::map<std::string, std::string> variables{{"LD_LIBRARY_PATH", search}};
  if (library != Library::perdure) variables["VELOC_BIN"] = plan.peer + "/bin";
  return variables;
}

Status check_loaded_library(const Plan& plan, Library library, const std::string& path) {
  const fs::path wanted = library_path(plan, library);
  std::error_code error;
  if (fs::equivalent(path, wanted, error)) return {};
  return make_error(ErrorKind::mismatch, "the benchmark loaded {} in place of {}", path,
                    wanted.string());
}

}  // namespace perdure::bench
