#pragma once

#include <atomic>

#include "training/redo/index_file.hpp"
#include "training/redo/recovery.hpp"
#include "training/redo/sweep.hpp"

namespace perdure::tables {

/// Appends records, and compacts between them. The log is the only copy of the rows, so compaction
/// has two parts: saving the index, which bounds the replay, and moving the last current rows out
/// of old segments, which bounds the space. One thread uses it at a time.
class Log {
 public:
  Log(LogState state, Sizes sizes);

  RowIndex& index() const { return *state_.index; }
  const Sizes& sizes() const { return sizes_; }

  /// Returns once they are synced. After a failure none of them counts, and they may be tried
  /// again.
  Status append(std::span<const Record> records);
  /// For a new group, before its first `save_index`.
  void set_progress(Progress progress) { state_.progress = std::move(progress); }
  Status save_index();

  bool has_chores() const;
  /// Takes a step with the index, and one with old segments if nothing was appended since the last.
  Status do_chores();
  /// Ends a compaction that is due or under way.
  Status close();

  // Thread-safe.
  std::uint64_t bytes_written() const { return bytes_written_; }
  std::uint64_t compactions() const { return compactions_; }

 private:
  /// So many quarters of what a recovery may have to replay.
  bool has_filled(std::uint64_t quarters) const;
  bool is_index_due() const { return has_filled(3); }
  bool is_established() const { return state_.start.segment != 0; }
  /// Of the replay.
  Status keep_bound();
  Status step_index();
  std::vector<Record> gather_moves(std::uint64_t bytes);
  Status move_some();
  Status write(std::span<const Record> records);
  Status write_and_sync(std::span<const Record> records, std::vector<Position>& places);

  LogState state_;
  const Sizes sizes_;
  std::unique_ptr<File> file_;  ///< The segment of `end`, unless that has been ended.
  std::uint64_t logged_;        ///< Since `start`.
  std::uint64_t logged_before_index_ = 0;
  bool has_appended_ = false;
  Buffers buffers_;
  std::unique_ptr<IndexWriter> index_writer_;
  std::unique_ptr<Sweep> sweep_;
  std::set<std::uint32_t> unreadable_;  ///< Segments that are no use choosing as victims again.
  std::atomic<std::uint64_t> bytes_written_ = 0;
  std::atomic<std::uint64_t> compactions_ = 0;
};

}  // namespace perdure::tables
