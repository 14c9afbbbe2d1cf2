#include "training/redo/row_index.hpp"

#include <algorithm>

#include "training/rows/zeroed.hpp"

namespace perdure::tables {

Error lost_rows(const Error& cause, const std::string& path) {
  if (cause.kind != ErrorKind::damaged && cause.kind != ErrorKind::not_found) return cause;
  return {ErrorKind::damaged,
          fmt::format("{} is {}; restore a snapshot", path,
                      cause.kind == ErrorKind::damaged ? "damaged: " + cause.message : "missing"),
          path};
}

RowIndex::RowIndex(LogFolder folder, Layout layout)
    : folder_(std::move(folder)),
      layout_(std::move(layout)),
      locations_(zeroed_array<Location>(total_rows(layout_))) {}

void RowIndex::apply(const Record& record, Position at) {
  constexpr std::size_t rows_ahead = 16;
  const std::lock_guard lock(mutex_);
  for (std::size_t table = 0; table < layout_.size(); ++table) {
    Location* const locations = locations_.get() + layout_[table].first;
    const Location first = location_of({at.segment, at.offset + record.entries_offset(table)});
    const Ids ids = record.ids(table);
    for (std::size_t row = 0; row < ids.size(); ++row) {
      if (row + rows_ahead < ids.size()) __builtin_prefetch(locations + ids[row + rows_ahead], 1);
      locations[ids[row]] = first + row * layout_[table].entry_floats();
    }
  }
}

void RowIndex::set_size(std::uint32_t segment, std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  segments_[segment].size = size;
}

void RowIndex::remove(std::uint32_t segment) {
  // If that fails, the next compaction tries again.
  const Status removed = folder_.files->remove_file(folder_.segment_path(segment));
  if (!removed.ok() && !removed.is(ErrorKind::not_found)) return;
  std::unique_lock lock(mutex_);
  const auto closing = segments_.extract(segment);  // Which frees its blocks, and so takes a while.
  lock.unlock();
}

std::map<std::uint32_t, std::uint64_t> RowIndex::sizes() const {
  const std::lock_guard lock(mutex_);
  std::map<std::uint32_t, std::uint64_t> sizes;
  for (const auto& [number, segment] : segments_) sizes.emplace(number, segment.size);
  return sizes;
}

Status RowIndex::read(std::size_t table, Ids ids, float* rows) {
  const TableShape& shape = layout_[table];
  std::vector<std::pair<Position, std::shared_ptr<File>>> places;
  places.reserve(ids.size());
  std::unique_lock lock(mutex_);
  for (const RowId id : ids) {
    const Position at = position_of(locations()[shape.number_of(id)]);
    if (at.segment != 0 && !segments_[at.segment].file) {
      auto file = folder_.files->open(folder_.segment_path(at.segment));
      if (!file.ok()) return lost_rows(file.error(), folder_.segment_path(at.segment));
      segments_[at.segment].file = *std::move(file);
    }
    places.emplace_back(at, at.segment != 0 ? segments_[at.segment].file : nullptr);
  }
  lock.unlock();

  // The disk gets all of the reads at once.
  for (const auto& [at, file] : places) {
    if (file) file->prefetch(at.offset, shape.entry_bytes());
  }
  std::vector<float> entry(shape.entry_floats());
  for (std::size_t row = 0; row < ids.size(); ++row) {
    std::ranges::fill(entry, 0.0F);
    if (const auto& [at, file] = places[row]; file) {
      PERDURE_TRY(file->read_at(at.offset, std::as_writable_bytes(std::span(entry))));
      const Status sound = check_entry(shape, ids[row], entry.data());
      if (!sound.ok()) return lost_rows(sound.error(), folder_.segment_path(at.segment));
    }
    std::copy_n(entry.begin(), shape.row_floats(), rows + row * shape.row_floats());
  }
  return {};
}

}  // namespace perdure::tables
