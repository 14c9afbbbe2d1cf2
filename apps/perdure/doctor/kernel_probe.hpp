#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perdure::cli {

struct KernelFeature {
  std::string_view name;
  bool works = false;
  std::string detail;  ///< What it is for or, if it doesn't work, why not and what that costs.
};

/// Tries each feature out, since a version number says nothing of seccomp filters and sysctls.
/// Those of shared memory are tried in `staging_folder`, which must exist.
std::vector<KernelFeature> probe_kernel(const std::string& staging_folder);

}  // namespace perdure::cli
