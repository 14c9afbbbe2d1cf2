#include "memory_use.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/bytes.hpp"
#include "system/process_tree.hpp"

namespace perdure::bench {
namespace {

namespace fs = std::filesystem;

bool is_rank_or_daemon(pid_t process) {
  std::error_code error;
  const fs::path name = fs::read_symlink(fmt::format("/proc/{}/exe", process), error).filename();
  return name == "perdure-bench-veloc" || name == "perdured" || name == "veloc-backend";
}

std::uint64_t bytes_outside(const std::string& staging, pid_t process) {
  std::ifstream mappings(fmt::format("/proc/{}/smaps", process));
  std::uint64_t total = 0;
  bool is_staging = false;
  for (std::string line; std::getline(mappings, line);) {
    // A mapping starts with its addresses, and goes on with lines such as "Pss: 4 kB".
    if (line.find('-') < line.find(' ')) {
      is_staging = line.find(staging) != std::string::npos && !line.ends_with("(deleted)");
    } else if (line.starts_with("Pss:") && !is_staging) {
      total += std::stoull(line.substr(4)) * kib;
    }
  }
  return total;
}

std::uint64_t bytes_in(const std::string& folder) {
  std::set<ino_t> counted;  // A file may have two names, or be renamed during the walk.
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    struct stat status {};
    if (::lstat(entry->path().c_str(), &status) == 0 && counted.insert(status.st_ino).second) {
      total += static_cast<std::uint64_t>(status.st_blocks) * 512;
    }
  }
  return total;
}

}  // namespace

MemoryUse measure_memory(const std::string& staging) {
  MemoryUse use{.staging_bytes = bytes_in(staging)};
  for (const pid_t process : cli::descendants_of(::getpid())) {
    if (is_rank_or_daemon(process)) use.process_bytes += bytes_outside(staging, process);
  }
  return use;
}

}  // namespace perdure::bench
