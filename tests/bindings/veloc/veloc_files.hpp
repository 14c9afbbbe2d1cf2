#pragma once

// Writes checkpoints as VeloC itself does.

#include <map>

#include "workspace.hpp"

namespace perdure::drop_in_test {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// What one rank's file holds.
inline std::string veloc_bytes(const std::map<int, Data>& regions) {
  std::string header = bytes_of<std::uint64_t>(regions.size());
  std::string payloads;
  for (const auto& [id, data] : regions) {
    header += bytes_of(id) + bytes_of<std::uint64_t>(data.size() * 8);
    for (const std::uint64_t word : data) payloads += bytes_of(word);
  }
  return header + payloads;
}

/// The path of a file of the series "heat", whose folder it makes. `id` may be "agg".
inline fs::path veloc_path(const fs::path& folder, const std::string& id, int version) {
  fs::create_directories(folder);
  return folder / ("heat-" + id + '-' + std::to_string(version) + ".dat");
}

}  // namespace perdure::drop_in_test
