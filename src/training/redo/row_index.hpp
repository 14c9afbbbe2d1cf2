#pragma once

#include <map>
#include <mutex>

#include "training/redo/log_folder.hpp"
#include "training/rows/record.hpp"

namespace perdure::tables {

/// Where the latest synced entry of each row lies. Only the log's writer changes it, and it alone
/// may call what isn't marked as thread-safe.
class RowIndex {
 public:
  RowIndex(LogFolder folder, Layout layout);

  const LogFolder& folder() const { return folder_; }
  const Layout& layout() const { return layout_; }
  /// By the rows' numbers.
  std::span<Location> locations() const { return {locations_.get(), total_rows(layout_)}; }

  /// Takes in a record that lies at `at`.
  void apply(const Record& record, Position at);
  void set_size(std::uint32_t segment, std::uint64_t size);
  /// Deletes a segment in which no row lies.
  void remove(std::uint32_t segment);

  /// Thread-safe.
  std::map<std::uint32_t, std::uint64_t> sizes() const;
  /// Reads and checks the entries of `ids`, and gives their rows side by side. Thread-safe.
  Status read(std::size_t table, Ids ids, float* rows);

 private:
  struct Segment {
    std::uint64_t size = 0;
    std::shared_ptr<File> file;  ///< Null until it is first read.
  };

  const LogFolder folder_;
  const Layout layout_;
  mutable std::mutex mutex_;
  const std::shared_ptr<Location[]> locations_;
  std::map<std::uint32_t, Segment> segments_;
};

/// The error for a segment that has lost a row, which only a snapshot can bring back.
Error lost_rows(const Error& cause, const std::string& path);

}  // namespace perdure::tables
