#pragma once

// What each region is called in a file of arrays, and what it is there. No I/O.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/arrays/array_file.hpp"

namespace perdure {

struct ExportedRegion {
  std::shared_ptr<Array> array;
  std::optional<std::uint32_t> rank;  ///< Set where each of several ranks has one of that name.
};

struct OutputArray {
  ExportedRegion region;
  std::string name;         ///< Unique, and fit for the format.
  bool is_renamed = false;  ///< The format couldn't take the name that it would have had.
  /// These describe the region's bytes as they are, except for float32 in place of bfloat16.
  ElementType type = ElementType::uint8;
  Extents shape;
  std::string origin;  ///< Empty if its name and type are the region's. See origin.hpp.

  std::uint64_t size_bytes() const;
};

/// One for each region, in the same order. `format` is HDF5, .npz or safetensors.
Result<std::vector<OutputArray>> plan_export(std::vector<ExportedRegion> regions,
                                             ArrayFormat format);

}  // namespace perdure
