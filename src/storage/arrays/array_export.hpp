#pragma once

// Writes HDF5, .npz and safetensors.

#include <functional>
#include <span>
#include <string>

#include "storage/arrays/export_plan.hpp"

namespace perdure {

/// The format that the extension of `path` asks for, if it is one that can be written.
Result<ArrayFormat> export_format_of(std::string_view path);

struct ExportOptions {
  bool replace = false;  ///< Whether a file that has the name already may go.
  /// Optional. Hears how many of the arrays' bytes are written, and ends the export by an error.
  std::function<Status(std::uint64_t bytes)> on_progress;
};

/// Streams what plan_export gave for that format. The file appears whole and synced, or not at all.
Status export_arrays(const std::string& path, ArrayFormat format,
                     std::span<const OutputArray> outputs, const ExportOptions& options);

}  // namespace perdure
