#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"

namespace perdure::cli {

struct Speeds {
  double write_bytes_per_s = 0;  ///< Synced.
  double read_bytes_per_s = 0;
  bool direct_io = false;
};

struct FolderProbe {
  bool exists = false;
  std::string file_system;  ///< "ext4"
  VolumeFacts volume;
  std::optional<Speeds> speeds;
  std::optional<Error> failure;  ///< Why a job could not write there.
};

/// The folder itself or, if it isn't there yet, the one in which it would be made.
std::string nearest_existing(const std::string& path);

/// An open file whose name is already gone, so that nothing is left behind even by a kill.
Result<Descriptor> create_nameless(const std::string& folder);

/// Writes and reads a small nameless file in nearest_existing(path).
FolderProbe probe_folder(const std::string& path);

}  // namespace perdure::cli
