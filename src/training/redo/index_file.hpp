#pragma once

// The index is saved piece by piece while the log goes on, so it may show rows from after the
// position at which it began. Replaying from there puts all of them right.

#include "training/redo/row_index.hpp"
#include "training/redo/sizes.hpp"

namespace perdure::tables {

struct SavedIndex {
  std::unique_ptr<RowIndex> index;
  Progress progress;  ///< At `start`.
  Position start;
  Position needed;  ///< How far the log must be replayed at least.
};

/// `folder` needs no id.
Result<SavedIndex> load_index(LogFolder folder);

class IndexWriter {
 public:
  IndexWriter(const RowIndex& index, const Sizes& sizes, Position start, Progress progress,
              Buffers buffers);
  IndexWriter(const IndexWriter&) = delete;
  IndexWriter& operator=(const IndexWriter&) = delete;
  ~IndexWriter();

  /// Writes a piece, or publishes the file and returns true. The log has been synced up to `end`.
  Result<bool> step(Position end);

  Position start() const { return start_; }
  std::uint64_t bytes_written() const { return offset_; }
  /// Of a segment from before the start: at least what it still has, and 0 only if the file needs
  /// nothing of it.
  std::uint64_t live_bytes(std::uint32_t segment) const { return live_[segment - oldest_]; }

 private:
  Status write(const Frame& frame);
  Status write_heading();
  Status write_piece();

  const RowIndex& index_;
  const std::size_t piece_rows_;
  const Position start_;
  const Progress progress_;
  const std::uint32_t oldest_;
  std::vector<std::uint64_t> live_;
  Buffers buffers_;
  std::unique_ptr<File> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t next_row_ = 0;
};

}  // namespace perdure::tables
