#pragma once

// A file, folder or link of the application, and the region that stands for it.

#include <cstdint>
#include <optional>
#include <string>

#include "storage/format/region.hpp"

namespace perdure {

struct TreeEntry {
  enum class Kind : std::uint8_t { file, folder, link };

  std::string path;  ///< Relative to the checkpoint's folder, as in "a/b".
  Kind kind = Kind::file;
  std::optional<std::uint32_t> mode;        ///< The nine permission bits.
  std::optional<std::int64_t> modified_ns;  ///< Of a file, since 1970.
  std::string target;                       ///< Of a link.

  bool operator==(const TreeEntry&) const = default;
};

/// Refuses, as `invalid_argument`, a path or a link that could lead out of the folder.
Status check_entry(const TreeEntry& entry);

/// With a size of 0, which is right for all but files.
RegionInfo region_for(const TreeEntry& entry);
/// The reverse, for a region of kind `file`. It is `damaged` unless check_entry accepts it.
Result<TreeEntry> entry_for(const RegionInfo& region);

}  // namespace perdure
