#include "training/rows/record.hpp"

#include <algorithm>
#include <cstring>

namespace perdure::tables {
namespace {

std::uint64_t entry_checksum(const TableShape& table, RowId id, const float* entry) {
  return hash_bytes(std::as_bytes(std::span(entry, table.row_floats()))).low ^ table.number_of(id);
}

}  // namespace

void seal_entry(const TableShape& table, RowId id, float* entry) {
  const std::uint64_t checksum = entry_checksum(table, id, entry);
  std::memcpy(entry + table.row_floats(), &checksum, sizeof checksum);
}

Status check_entry(const TableShape& table, RowId id, const float* entry) {
  std::uint64_t stored = 0;
  std::memcpy(&stored, entry + table.row_floats(), sizeof stored);
  if (stored == entry_checksum(table, id, entry)) return {};
  return make_error(ErrorKind::damaged, "row {} of {} fails its check", id, table.name);
}

std::uint64_t Record::bytes_for(const TableShape& table, std::size_t count) {
  return round_up(count * (sizeof(RowId) + table.entry_bytes()), sizeof(RowId));
}

std::uint64_t Record::place_tables(std::uint64_t heading_bytes) {
  std::uint64_t end = sizeof(std::uint64_t) + round_up(heading_bytes, sizeof(RowId));
  for (std::size_t table = 0; table < counts_.size(); ++table) {
    starts_.push_back(end);
    end += bytes_for((*layout_)[table], counts_[table]);
  }
  return end;
}

Record::Record(const Layout& layout, std::vector<std::size_t> counts,
               std::optional<Progress> progress, const Buffers& buffers)
    : layout_(&layout), counts_(std::move(counts)), progress_(std::move(progress)) {
  Encoder heading;
  for (const std::size_t count : counts_) heading.number(count);
  heading.number(progress_ ? 1 : 0);
  const bool has_dense = progress_ && progress_->has_new_dense();
  if (progress_) encode(heading, *progress_, /*with_dense=*/false);
  heading.number(has_dense ? 1 : 0);

  const std::uint64_t heading_bytes = heading.bytes().size();
  const std::uint64_t end = place_tables(heading_bytes);
  frame_.emplace(end + (has_dense ? progress_->dense->size() : 0), buffers);
  std::byte* const payload = frame_->payload().data();
  // The padding before each part.
  for (const std::uint64_t start : starts_) std::memset(payload + start - 8, 0, 8);
  std::memset(payload + end - 8, 0, 8);
  std::memcpy(payload, &heading_bytes, sizeof heading_bytes);
  std::ranges::copy(heading.bytes(), payload + sizeof heading_bytes);
}

Result<Record> Record::parse(const Layout& layout, Frame frame) {
  const ByteView payload = frame.payload();
  Decoder outer(payload);
  const ByteView heading = outer.raw(outer.fixed64());
  Decoder in(heading);
  Record record(layout);
  for (const TableShape& table : layout) record.counts_.push_back(in.number(table.rows));
  if (in.number(1) != 0) record.progress_ = decode_progress(in);
  const bool has_dense = in.number(record.progress_ ? 1 : 0) != 0;
  const std::uint64_t end = record.place_tables(heading.size());
  if (!in.finished() || end > payload.size()) {
    return Error{ErrorKind::damaged, "a record doesn't fit its tables"};
  }
  if (has_dense) {
    record.progress_->dense =
        std::make_shared<const Bytes>(payload.subspan(end).begin(), payload.end());
  }
  record.frame_ = std::move(frame);
  for (std::size_t table = 0; table < layout.size(); ++table) {
    if (!check_ids(layout[table], record.ids(table)).ok()) {
      return Error{ErrorKind::damaged, "a record has a row that its table lacks"};
    }
  }
  return record;
}

std::span<RowId> Record::ids(std::size_t table) const {
  return {reinterpret_cast<RowId*>(frame_->payload().data() + starts_[table]), counts_[table]};
}

TargetRows Record::entries(std::size_t table) const {
  return {reinterpret_cast<float*>(ids(table).data() + counts_[table]),
          (*layout_)[table].entry_floats()};
}

std::uint64_t Record::entries_offset(std::size_t table) const {
  return Frame::head_bytes + starts_[table] + counts_[table] * sizeof(RowId);
}

void Record::seal_entries() const {
  for (std::size_t table = 0; table < counts_.size(); ++table) {
    const TargetRows all = entries(table);
    std::size_t row = 0;
    for (const RowId id : ids(table)) seal_entry((*layout_)[table], id, all[row++]);
  }
}

void Record::seal(std::uint64_t salt) const {
  if (progress_ && progress_->has_new_dense()) {
    std::ranges::copy(*progress_->dense, frame_->payload().last(progress_->dense->size()).begin());
  }
  frame_->seal(salt);
}

}  // namespace perdure::tables
