#include "training/redo/log.hpp"

#include "base/log.hpp"

namespace perdure::tables {
namespace {

/// Each open begins one, and recovery holds them all open.
constexpr std::uint32_t most_replayed_segments = 64;

}  // namespace

Log::Log(LogState state, Sizes sizes)
    : state_(std::move(state)), sizes_(sizes), logged_(state_.replayed_bytes) {}

Status Log::write_and_sync(std::span<const Record> records, std::vector<Position>& places) {
  const LogFolder& folder = index().folder();
  for (const Record& record : records) {
    const Position at = places.back();
    record.seal(folder.salt(at));
    PERDURE_TRY(file_->write_at(at.offset, record.frame().blocks()));
    places.push_back({at.segment, at.offset + record.frame().blocks().size()});
  }
  return file_->sync();
}

Status Log::write(std::span<const Record> records) {
  const LogFolder& folder = index().folder();
  if (!file_ || state_.end.offset >= sizes_.segment) {
    file_.reset();
    PERDURE_ASSIGN(file_, folder.create_segment(++state_.newest, state_.end));
    state_.end = {state_.newest, first_record_offset};
    index().set_size(state_.newest, first_record_offset);
  }
  std::vector<Position> places{state_.end};
  if (Status written = write_and_sync(records, places); !written.ok()) {
    // What a failed sync has dropped may still be read, so this segment ends where it was sound.
    if (file_->truncate(state_.end.offset).ok()) (void)file_->sync();
    file_.reset();
    return written;
  }
  if (!folder.mark(*file_, places.back()).ok()) file_.reset();
  for (std::size_t index = 0; index < records.size(); ++index) {
    state_.index->apply(records[index], places[index]);
    if (records[index].progress()) state_.progress = *records[index].progress();
  }
  const std::uint64_t bytes = places.back().offset - state_.end.offset;
  state_.end = places.back();
  index().set_size(state_.end.segment, state_.end.offset);
  logged_ += bytes;
  bytes_written_ += bytes;
  return {};
}

std::vector<Record> Log::gather_moves(std::uint64_t bytes) {
  std::vector<Record> moves;
  // A step reads a piece, of which at most about half is moved.
  for (std::uint64_t done = 0; sweep_ && done < std::min(2 * bytes, gib); done += sizes_.piece) {
    auto record = sweep_->step();
    if (!record.ok() && unreadable_.insert(sweep_->segment()).second) {
      warn("cannot compact: " + record.error().message);
    }
    if (record.ok() && *record) moves.push_back(**std::move(record));
    if (sweep_->is_done()) sweep_.reset();
  }
  return moves;
}

Status Log::keep_bound() {
  while (is_established() && has_filled(4)) PERDURE_TRY(save_index());
  return {};
}

Status Log::append(std::span<const Record> records) {
  PERDURE_TRY(keep_bound());
  std::uint64_t bytes = 0;
  for (const Record& record : records) {
    record.seal_entries();
    bytes += record.frame().blocks().size();
  }
  // Moves go first, since these records may have later values of the same rows.
  std::vector<Record> all = gather_moves(bytes);
  all.insert(all.end(), records.begin(), records.end());
  has_appended_ = true;
  Status written = write(all);
  // Saving the index lets the segments go that are of no more use.
  if (!written.is(ErrorKind::no_space) || !is_established() || !save_index().ok()) return written;
  return write(records);
}

bool Log::has_filled(std::uint64_t quarters) const {
  return logged_ >= sizes_.log / 4 * quarters ||
         state_.end.segment - state_.start.segment >= most_replayed_segments / 4 * quarters;
}

bool Log::has_chores() const { return index_writer_ || sweep_ || is_index_due(); }

Status Log::move_some() {
  PERDURE_TRY(keep_bound());
  const std::vector<Record> moves = gather_moves(sizes_.piece);
  return moves.empty() ? Status{} : write(moves);
}

Status Log::do_chores() {
  if (!std::exchange(has_appended_, false)) PERDURE_TRY(move_some());
  return index_writer_ || is_index_due() ? step_index() : Status{};
}

Status Log::save_index() {
  if (state_.end.segment == 0) PERDURE_TRY(write({}));
  do {
    PERDURE_TRY(step_index());
  } while (index_writer_);
  return {};
}

Status Log::step_index() {
  if (!index_writer_) {
    index_writer_ =
        std::make_unique<IndexWriter>(index(), sizes_, state_.end, state_.progress, buffers_);
    logged_before_index_ = logged_;
  }
  const std::uint64_t before = index_writer_->bytes_written();
  const Result<bool> is_saved = index_writer_->step(state_.end);
  bytes_written_ += index_writer_->bytes_written() - before;
  if (is_saved.ok() && !*is_saved) return {};
  const std::unique_ptr<IndexWriter> writer = std::move(index_writer_);
  PERDURE_TRY(is_saved);
  if (is_established()) ++compactions_;
  state_.start = writer->start();
  logged_ -= logged_before_index_;

  std::vector<SegmentUse> uses;
  for (const auto& [number, size] : index().sizes()) {
    if (number >= state_.start.segment) break;
    const std::uint64_t live = writer->live_bytes(number);
    if (live == 0) index().remove(number);
    if (live > 0 && !unreadable_.contains(number)) uses.push_back({number, size, live});
  }
  const std::set<std::uint32_t> victims = choose_victims(std::move(uses), sizes_);
  if (!sweep_ && !victims.empty())
    sweep_ = std::make_unique<Sweep>(index(), sizes_, victims, buffers_);
  return {};
}

Status Log::close() {
  // Programs that each commit a few batches would else never get through a compaction.
  Status closed = index_writer_ || is_index_due() ? save_index() : Status{};
  while (closed.ok() && sweep_) closed = move_some();
  // For the mark, with which damage to the last records is told from a torn write.
  if (file_) closed.also(std::exchange(file_, nullptr)->sync());
  return closed;
}

}  // namespace perdure::tables
