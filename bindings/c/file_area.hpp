#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "c/lent_folder.hpp"
#include "checkpoint/client/session.hpp"
#include "storage/files/tree_plan.hpp"
#include "storage/files/tree_scan.hpp"

namespace perdure {

/// A checkpointer's files: those of the open checkpoint, and those last restored. files.h has the
/// contracts.
class FileArea {
 public:
  explicit FileArea(Session& session) : session_(session) {}

  Status give_folder(const char** folder);
  Status add(const char* path);
  /// Comes just before the session's commit. Adds the folder, and fails if any step has.
  Status finish();
  /// Deletes the folders, once a checkpoint is over or the checkpointer closes.
  void clear();

  /// What the files of the last checkpoint took, as a guess at the next.
  std::uint64_t likely_bytes() const { return likely_bytes_; }
  std::size_t likely_count() const { return likely_count_; }

  /// The folder of restored files.
  LentFolder& restored() { return restored_; }

 private:
  /// What the open checkpoint has so far.
  struct Draft {
    LentFolder folder;
    TreePlan names;  ///< Refuses now what couldn't be restored later.
    std::uint64_t bytes = 0;
    std::size_t count = 0;
    Status outcome;
  };

  /// Runs part of the open checkpoint, and remembers a failure for the commit.
  Status step(const std::function<Status()>& action);
  Status copy(const std::string& path, const TreeScan& scan);

  Session& session_;
  Draft draft_;
  LentFolder restored_;
  std::uint64_t likely_bytes_ = 0;
  std::size_t likely_count_ = 0;
};

}  // namespace perdure
