#pragma once

// The files whose bytes a run read or wrote, in blocks that are sorted by path. So several runs can
// be matched in one pass, which leaves out the blocks that can't matter.

#include <string>
#include <string_view>
#include <vector>

#include "analysis/profile/rows.hpp"
#include "base/result.hpp"

namespace perdure {

class Database;

struct DataFile {
  std::string_view path;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

/// Fills `data_files` and `data_file_blocks`. No two may have one path.
Status write_data_files(Database& index, std::vector<DataFile> files);

/// What is known of a block without reading it.
struct DataFileBounds {
  std::string last_path;
  std::int64_t most_bytes_read = 0;
};

/// One for each block.
Result<std::vector<DataFileBounds>> read_data_file_bounds(Database& index);

/// Goes through the files of one block.
class DataFileBlock {
 public:
  DataFileBlock() = default;
  DataFileBlock(DataFileBlock&&) = default;
  DataFileBlock& operator=(DataFileBlock&&) = default;

  /// Starts at its first file.
  static Result<DataFileBlock> read(Database& index, std::size_t number);

  bool has_file() const { return has_file_; }
  /// Its path lasts until the next step.
  DataFile file() const;
  void step();

  /// A path is the `kept` first bytes of the one before, and `added` more from the block's text.
  struct Column {
    enum : std::uint8_t { kept, added, bytes_read, bytes_written, count };
  };

 private:
  Bytes packed_;
  RowUnpacker<Column::count> rows_;  ///< Of `packed_`.
  Bytes text_;
  std::size_t text_used_ = 0;
  std::vector<char> path_;
  bool has_file_ = false;
};

}  // namespace perdure
