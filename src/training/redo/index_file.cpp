#include "training/redo/index_file.hpp"

#include <algorithm>
#include <cstring>

namespace perdure::tables {
namespace {

/// In place of a piece's first row.
constexpr std::uint64_t index_ending = UINT64_MAX;

Result<SavedIndex> read_index(LogFolder folder) {
  const Error senseless{ErrorKind::damaged, "it makes no sense"};
  PERDURE_ASSIGN(const auto file, folder.files->open(folder.index_path()));
  PERDURE_ASSIGN(const std::uint64_t size, file->size());
  PERDURE_ASSIGN(const Frame heading, Frame::read(*file, 0, size, 0));
  Decoder in(heading.payload());
  folder.id = in.fixed64();
  Layout layout = decode_layout(in);
  SavedIndex saved{nullptr, decode_progress(in), decode_position(in)};
  if (!in.finished() || layout.empty()) return senseless;
  saved.index = std::make_unique<RowIndex>(folder, std::move(layout));

  const std::span<Location> locations = saved.index->locations();
  const Buffers buffers;
  for (std::uint64_t offset = heading.blocks().size();;) {
    const std::uint64_t salt = folder.salt(saved.start) + offset;
    PERDURE_ASSIGN(const Frame piece, Frame::read(*file, offset, size, salt, buffers));
    offset += piece.blocks().size();
    Decoder fields(piece.payload());
    const std::uint64_t first = fields.fixed64();
    if (first == index_ending) {
      saved.needed = decode_position(fields);
      if (!fields.finished()) return senseless;
      return saved;
    }
    if (!fields.ok() || first > locations.size()) return senseless;
    const ByteView bytes = piece.payload().subspan(sizeof first);
    if (bytes.size() > locations.subspan(first).size_bytes()) return senseless;
    std::memcpy(locations.data() + first, bytes.data(), bytes.size());
  }
}

}  // namespace

Result<SavedIndex> load_index(LogFolder folder) {
  const std::string path = folder.index_path();
  Result<SavedIndex> saved = read_index(std::move(folder));
  if (saved.ok()) return saved;
  return lost_rows(saved.error(), path);
}

IndexWriter::IndexWriter(const RowIndex& index, const Sizes& sizes, Position start,
                         Progress progress, Buffers buffers)
    : index_(index),
      piece_rows_((sizes.piece - Frame::head_bytes) / sizeof(Location) - 1),
      start_(start),
      progress_(std::move(progress)),
      oldest_(index.sizes().begin()->first),
      live_(start.segment - oldest_),
      buffers_(std::move(buffers)) {}

IndexWriter::~IndexWriter() {
  if (!file_) return;
  file_.reset();
  index_.folder().discard_temporary(index_.folder().index_path());
}

Status IndexWriter::write(const Frame& frame) {
  frame.seal(offset_ == 0 ? 0 : index_.folder().salt(start_) + offset_);
  PERDURE_TRY(file_->write_at(offset_, frame.blocks()));
  offset_ += frame.blocks().size();
  return {};
}

Status IndexWriter::write_heading() {
  const LogFolder& folder = index_.folder();
  PERDURE_ASSIGN(file_, folder.create_temporary(folder.index_path()));
  Encoder out;
  out.fixed64(folder.id);
  encode(out, index_.layout());
  encode(out, progress_, /*with_dense=*/true);
  encode(out, start_);
  return write(Frame::of(out.bytes(), 0));
}

Status IndexWriter::write_piece() {
  const TableShape& table = index_.layout()[table_of(index_.layout(), next_row_)];
  const std::uint64_t first = next_row_;
  const auto piece = index_.locations().subspan(
      first, std::min<std::uint64_t>(piece_rows_, table.first + table.rows - first));
  next_row_ += piece.size();
  const std::uint64_t row_bytes = sizeof(RowId) + table.entry_bytes();
  Location any = 0;
  for (const Location location : piece) {
    any |= location;
    const std::uint32_t place = position_of(location).segment - oldest_;
    if (place < live_.size()) live_[place] += row_bytes;
  }
  if (any == 0) return {};
  const Frame frame(sizeof first + piece.size_bytes(), buffers_);
  std::memcpy(frame.payload().data(), &first, sizeof first);
  std::memcpy(frame.payload().data() + sizeof first, piece.data(), piece.size_bytes());
  return write(frame);
}

Result<bool> IndexWriter::step(Position end) {
  if (!file_) PERDURE_TRY(write_heading());
  if (next_row_ < index_.locations().size()) {
    PERDURE_TRY(write_piece());
    return false;
  }
  Encoder out;
  out.fixed64(index_ending);
  encode(out, end);
  PERDURE_TRY(write(Frame::of(out.bytes(), 0)));
  PERDURE_TRY(index_.folder().publish(*file_, index_.folder().index_path()));
  file_.reset();
  return true;
}

}  // namespace perdure::tables
