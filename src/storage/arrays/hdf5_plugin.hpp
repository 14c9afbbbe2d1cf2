#pragma once

// What the HDF5 plug-in and its loader agree on. C++ objects pass between the two, so they must
// come from one release. No exception does.

#include <span>

#include "storage/arrays/byte_source.hpp"
#include "storage/arrays/export_plan.hpp"

namespace perdure::arrays {

/// It exports one, as `perdure_hdf5_entries`.
struct Hdf5Plugin {
  Result<ArrayFile> (*read)(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter);
  /// Overwrites `path` with all of a file but the cells, and says where each array's belong.
  Result<std::vector<std::uint64_t>> (*lay_out)(const std::string& path,
                                                std::span<const OutputArray> arrays);
};

/// Raise the last number when this file, or a type that it names, changes within a release.
inline constexpr const char* hdf5_plugin_release = PERDURE_VERSION_TEXT ", interface 1";

}  // namespace perdure::arrays
