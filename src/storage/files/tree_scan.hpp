#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/files/tree_entry.hpp"

namespace perdure {

struct ScannedEntry {
  TreeEntry entry;
  std::string source;  ///< Where it is now.
  // The rest tells whether a file has changed.
  std::uint64_t size = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const ScannedEntry&) const = default;
};

using TreeScan = std::vector<ScannedEntry>;

/// All that is below the folder `path`, sorted by name; or, if that is a file, it alone under its
/// base name. `path` may be a link, but none below it is followed. Refuses what check_entry does,
/// and anything but files, folders and links.
Result<TreeScan> scan_tree(const std::string& path);

/// Fails, naming a file, unless a second scan of `path` gives the same.
Status check_unchanged(const std::string& path, const TreeScan& before);

/// Fails if this process has one of the files open for writing: its buffers may hold the rest.
Status check_closed(const TreeScan& scan);

}  // namespace perdure
