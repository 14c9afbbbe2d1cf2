#include "demo/rank_memory.hpp"

#include <fstream>

#include "base/file_system.hpp"

namespace perdure::cli {
namespace {

constexpr const char* folder = "/dev/shm/";

}  // namespace

RankMemory::RankMemory() {
  for (const DirectoryEntry& entry : real_file_system().list(folder).value_or({})) {
    there_before_.insert(folder + entry.name);
  }
}

RankMemory::~RankMemory() {
  for (const std::string& path : made_) (void)real_file_system().remove_file(path);
}

void RankMemory::note(const std::vector<pid_t>& ranks) {
  for (const pid_t rank : ranks) {
    std::ifstream maps(fmt::format("/proc/{}/maps", rank));
    for (std::string line; std::getline(maps, line);) {
      const std::size_t slash = line.find('/');
      if (slash == std::string::npos) continue;
      const std::string path = line.substr(slash);
      if (parent_of(path) + '/' == folder && !there_before_.contains(path)) made_.insert(path);
    }
  }
}

}  // namespace perdure::cli
