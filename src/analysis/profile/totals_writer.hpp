#pragma once

#include <limits>
#include <span>

#include "analysis/profile/data_files.hpp"
#include "analysis/profile/timeline_writer.hpp"

namespace perdure {

/// Fills `total_blocks`, `process_totals` and `file_totals`, from one process after another.
class TotalsWriter {
 public:
  /// Both must outlive it.
  TotalsWriter(Database& index, std::span<const Operation> operations, std::int64_t ranks)
      : index_(index), operations_(operations), ranks_(ranks) {}

  Status add(const TraceEvent& event, TraceId phase);
  /// Also adds the bytes of each file's I/O to `data_files`, which has one for each id.
  Status finish(std::span<DataFile> data_files);

 private:
  struct Total {
    CallSum sum;
    std::int64_t first_ns = std::numeric_limits<std::int64_t>::max();
    std::int64_t last_ns = std::numeric_limits<std::int64_t>::min();
    std::int64_t extent = 0;
  };
  struct FileTotal {
    std::int64_t calls = 0;
    std::int64_t opens = 0;
    std::int64_t bytes_read = 0;
    std::int64_t bytes_written = 0;
    std::int64_t busy_ns = 0;
    std::int32_t processes = 0;
    TraceId last_process = no_id;
    bool of_all_ranks = false;
  };

  void add_to_file(TraceId file, const Operation& operation, const CallSum& sum);
  Status write_totals();
  Status write_files(std::span<DataFile> data_files);

  Database& index_;
  std::span<const Operation> operations_;
  std::int64_t ranks_;
  TraceId process_ = no_id;
  Tally<Total> totals_;     ///< Of `process_`, by phase, operation and file.
  Tally<FileTotal> files_;  ///< By file and layer.
};

}  // namespace perdure
