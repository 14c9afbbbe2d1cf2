#include "training/redo/sweep.hpp"

#include <algorithm>
#include <cstring>

namespace perdure::tables {

Sweep::Sweep(const RowIndex& index, const Sizes& sizes, const std::set<std::uint32_t>& segments,
             Buffers buffers)
    : index_(index), piece_bytes_(sizes.piece), buffers_(std::move(buffers)) {
  if (segments.empty()) return;
  oldest_ = *segments.begin();
  first_pieces_.assign(*segments.rbegin() - oldest_ + 1, -1);
  const auto all = index.sizes();
  for (const std::uint32_t segment : segments) {
    first_pieces_[segment - oldest_] = std::ssize(pieces_);
    const std::uint64_t size = all.at(segment);
    for (std::uint64_t offset = 0; offset < size; offset += piece_bytes_) {
      pieces_.push_back({{segment, offset}});
    }
  }
}

void Sweep::search() {
  const std::span<const Location> locations = index_.locations();
  const std::uint64_t end = std::min<std::uint64_t>(locations.size(), next_row_ + piece_bytes_ / 4);
  for (; next_row_ < end; ++next_row_) {
    const Position at = position_of(locations[next_row_]);
    const std::uint32_t place = at.segment - oldest_;
    if (place >= first_pieces_.size() || first_pieces_[place] < 0) continue;
    const auto first = static_cast<std::size_t>(first_pieces_[place]);
    pieces_.at(first + at.offset / piece_bytes_).rows.push_back(next_row_);
  }
}

Result<std::optional<Record>> Sweep::step() {
  if (next_row_ < index_.locations().size()) {
    search();
    return std::nullopt;
  }
  while (!pieces_.empty()) {
    Piece piece = std::move(pieces_.back());
    pieces_.pop_back();
    std::erase_if(piece.rows, [&](std::uint64_t row) {
      return position_of(index_.locations()[row]).segment != piece.start.segment;
    });
    if (piece.rows.empty()) continue;
    Result<Record> record = read(piece);
    if (!record.ok()) return lost_rows(record.error(), index_.folder().segment_path(segment_));
    return *std::move(record);
  }
  return std::nullopt;
}

Status Sweep::read_blocks(Position start, MutableBytes into) {
  if (std::exchange(segment_, start.segment) != start.segment) file_.reset();
  if (!file_) {
    PERDURE_ASSIGN(file_, index_.folder().files->open(index_.folder().segment_path(segment_)));
    file_->set_direct(true);
  }
  Result<std::size_t> count = file_->read_at(start.offset, into);
  if (!count.ok() && count.error().system_error == EINVAL) {
    file_->set_direct(false);
    count = file_->read_at(start.offset, into);
  }
  PERDURE_TRY(count);
  if (*count == into.size()) return {};
  return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", start.offset + *count);
}

Result<Record> Sweep::read(const Piece& piece) {
  const Layout& layout = index_.layout();
  const auto offset_of = [&](std::uint64_t row) {
    return position_of(index_.locations()[row]).offset - piece.start.offset;
  };
  std::vector<std::size_t> counts(layout.size());
  std::uint64_t end = 0;
  std::size_t table = 0;
  for (const std::uint64_t row : piece.rows) {
    while (row >= layout[table].first + layout[table].rows) ++table;
    ++counts[table];
    end = std::max(end, offset_of(row) + layout[table].entry_bytes());
  }
  end = round_up(end, direct_alignment);
  const auto blocks = buffers_.take(std::max(end, piece_bytes_));
  PERDURE_TRY(read_blocks(piece.start, {blocks.get(), end}));

  Record record(layout, std::move(counts), std::nullopt, buffers_);
  auto row = piece.rows.begin();
  for (table = 0; table < layout.size(); ++table) {
    const TargetRows entries = record.entries(table);
    std::size_t done = 0;
    for (RowId& id : record.ids(table)) {
      id = static_cast<RowId>(*row - layout[table].first);
      std::memcpy(entries[done++], blocks.get() + offset_of(*row++), layout[table].entry_bytes());
    }
  }
  return record;
}

}  // namespace perdure::tables
