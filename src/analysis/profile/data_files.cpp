#include "analysis/profile/data_files.hpp"

#include <algorithm>
#include <span>

#include "analysis/profile/index_format.hpp"

namespace perdure {
namespace {

constexpr std::size_t data_files_in_a_block = 1024;

/// Streams and devices, which Darshan names "<STDOUT>" and so on, are another thing to each job.
bool holds_data(const DataFile& file) {
  const std::string_view path = file.path;
  const bool is_stream = path.starts_with('<') && path.ends_with('>');
  const bool is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
  return file.bytes_read + file.bytes_written > 0 && !is_stream && !is_device &&
         !path.starts_with("/proc/");
}

Status write_data_file_block(Database& index, std::size_t number, std::span<const DataFile> files) {
  RowPacker<DataFileBlock::Column::count> rows;
  std::string text;
  std::string_view last;
  std::int64_t most_bytes_read = 0;
  for (const DataFile& file : files) {
    const std::int64_t kept = std::ranges::mismatch(last, file.path).in1 - last.begin();
    rows.add({kept, std::ssize(file.path) - kept, file.bytes_read, file.bytes_written});
    text += file.path.substr(kept);
    last = file.path;
    most_bytes_read = std::max(most_bytes_read, file.bytes_read);
  }
  PERDURE_TRY(
      index.execute("INSERT INTO data_files VALUES (?, ?, ?)", number, last, most_bytes_read));
  return index.execute("INSERT INTO data_file_blocks VALUES (?, ?, ?, ?, ?)", number, rows.bytes(),
                       checksum_of_block(rows.bytes()), bytes_of(text),
                       checksum_of_block(bytes_of(text)));
}

}  // namespace

Status write_data_files(Database& index, std::vector<DataFile> files) {
  std::erase_if(files, [](const DataFile& file) { return !holds_data(file); });
  std::ranges::sort(files, {}, &DataFile::path);
  for (std::size_t first = 0; first < files.size(); first += data_files_in_a_block) {
    const std::size_t count = std::min(data_files_in_a_block, files.size() - first);
    PERDURE_TRY(write_data_file_block(index, first / data_files_in_a_block,
                                      std::span(files).subspan(first, count)));
  }
  return {};
}

Result<std::vector<DataFileBounds>> read_data_file_bounds(Database& index) {
  std::vector<DataFileBounds> bounds;
  PERDURE_ASSIGN(Statement select,
                 index.prepare("SELECT last_path, most_bytes_read FROM data_files ORDER BY id"));
  PERDURE_TRY(select.each([&](const Statement& row) {
    bounds.push_back({row.text(0), row.integer(1)});
  }));
  return bounds;
}

Result<DataFileBlock> DataFileBlock::read(Database& index, std::size_t number) {
  PERDURE_ASSIGN(Statement select, index.prepare("SELECT * FROM data_file_blocks WHERE id = ?"));
  PERDURE_TRY(select.with(number).next());
  PERDURE_ASSIGN(const ByteView packed, checked_block(select, 1));
  PERDURE_ASSIGN(const ByteView text, checked_block(select, 3));
  DataFileBlock block;
  block.packed_.assign(packed.begin(), packed.end());
  block.rows_ = RowUnpacker<Column::count>(block.packed_);
  block.text_.assign(text.begin(), text.end());
  block.step();
  return block;
}

DataFile DataFileBlock::file() const {
  return {{path_.data(), path_.size()},
          rows_.row()[Column::bytes_read],
          rows_.row()[Column::bytes_written]};
}

void DataFileBlock::step() {
  has_file_ = rows_.next();
  if (!has_file_) return;
  const auto kept = std::min<std::size_t>(rows_.row()[Column::kept], path_.size());
  const auto added = std::min<std::size_t>(rows_.row()[Column::added], text_.size() - text_used_);
  path_.resize(kept + added);
  std::copy_n(reinterpret_cast<const char*>(text_.data()) + text_used_, added, path_.data() + kept);
  text_used_ += added;
}

}  // namespace perdure
