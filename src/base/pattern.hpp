#pragma once

#include <fnmatch.h>

#include <string>

namespace perdure {

/// Whether what follows `--region` chooses that name: with * and ?, spelt out, or as an HDF5 path.
inline bool fits_pattern(const std::string& pattern, const std::string& name) {
  return pattern == name || pattern == '/' + name ||
         ::fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

}  // namespace perdure
