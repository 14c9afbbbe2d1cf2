#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/bytes.hpp"
#include "storage/files/tree_entry.hpp"

namespace perdure {

/// Passes a file's bytes to `consume`, in order.
using FileContents = std::function<Status(const std::function<Status(ByteView)>& consume)>;

/// The entries that are to share a folder. Everything above an entry is a folder, so nothing is
/// ever written through a link.
class TreePlan {
 public:
  /// Requires that check_entry accepts it. A folder may come any number of times, or never. Any
  /// other path that is needed twice is refused as `exists`.
  Status add(TreeEntry entry, FileContents contents = {});

  /// Makes those that were added since the last call in `root`, which holds nothing else. Folders
  /// stay open to their owner. After a failure, some are there.
  Status write_to(const std::string& root);

 private:
  struct Planned {
    TreeEntry entry;
    FileContents contents;
  };

  std::map<std::string, TreeEntry::Kind> kinds_;
  std::map<std::string, Planned> unwritten_;  ///< By path, so a folder comes before its contents.
};

}  // namespace perdure
