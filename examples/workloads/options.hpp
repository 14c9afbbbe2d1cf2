#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace workloads {

struct Workload;

enum class Mode { local, objects, pages };

struct Options {
  const Workload* workload = nullptr;
  bool help = false;
  Mode mode = Mode::local;
  std::string url;
  /// By the name of a region, or by "" for a value that names none.
  std::map<std::string, double> local_shares;
  std::map<std::string, double> block_bytes;
  /// Every parameter of the workload, and those that all have.
  std::map<std::string, double> parameters;

  double operator[](const std::string& name) const { return parameters.at(name); }
  std::uint32_t whole(const std::string& name) const {
    return static_cast<std::uint32_t>(parameters.at(name));
  }
};

/// Throws std::invalid_argument.
Options parse_options(const std::vector<std::string>& words);

/// Of one workload, or of the program if that is null.
void print_usage(const Workload* workload);

}  // namespace workloads
