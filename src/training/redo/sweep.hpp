#pragma once

#include "training/redo/row_index.hpp"
#include "training/redo/sizes.hpp"

namespace perdure::tables {

/// Reads the rows that lie in some segments, a piece at a time. The log may go on meanwhile, but
/// not in those segments. For the log's writer.
class Sweep {
 public:
  Sweep(const RowIndex& index, const Sizes& sizes, const std::set<std::uint32_t>& segments,
        Buffers buffers = {});

  bool is_done() const { return pieces_.empty(); }
  /// Searches a part of the index or, after all of that, gives a piece's entries as they are.
  Result<std::optional<Record>> step();
  /// Of the piece that was read last. After a failure, it goes on with the next.
  std::uint32_t segment() const { return segment_; }

 private:
  struct Piece {
    Position start;
    std::vector<std::uint64_t> rows;  ///< The numbers of those that started here, ascending.
  };

  void search();
  Result<Record> read(const Piece& piece);
  Status read_blocks(Position start, MutableBytes into);

  const RowIndex& index_;
  const std::uint64_t piece_bytes_;
  std::uint32_t oldest_ = 0;
  std::vector<std::int64_t> first_pieces_;  ///< Of each segment from the oldest, or -1.
  std::vector<Piece> pieces_;
  std::uint64_t next_row_ = 0;
  Buffers buffers_;
  std::uint32_t segment_ = 0;
  std::unique_ptr<File> file_;
};

}  // namespace perdure::tables
