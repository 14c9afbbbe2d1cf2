#include "training/redo/recovery.hpp"

#include <algorithm>
#include <cerrno>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "training/redo/index_file.hpp"

namespace perdure::tables {
namespace {

struct Link {
  std::uint32_t number = 0;
  std::unique_ptr<File> file;
  std::uint64_t synced = 0;  ///< All before this must be sound.
  bool is_ended = false;     ///< Whether nothing after that counts.
};

bool is_unsound(const Error& error) {
  return error.kind == ErrorKind::damaged || error.kind == ErrorKind::not_found ||
         error.kind == ErrorKind::unsupported;
}

/// As at a bad sector, or where the file system's own checksum fails.
bool is_unreadable(const Error& error) {
  return error.system_error == EIO || error.system_error == EBADMSG;
}

/// A segment that is missing or cut short would otherwise be noticed only when a row is read.
Status check_segments(const RowIndex& index) {
  const auto sizes = index.sizes();
  const std::uint32_t oldest = sizes.begin()->first;
  std::vector<std::uint64_t> ends(sizes.rbegin()->first - oldest + 1);
  for (const auto& [number, size] : sizes) ends[number - oldest] = size;
  for (const TableShape& table : index.layout()) {
    for (const Location location : index.locations().subspan(table.first, table.rows)) {
      const Position at = position_of(location);
      const std::uint32_t place = at.segment - oldest;
      if (location == 0 ||
          (place < ends.size() && at.offset + table.entry_bytes() <= ends[place])) {
        continue;
      }
      return lost_rows({sizes.contains(at.segment) ? ErrorKind::damaged : ErrorKind::not_found,
                        "it ends too soon"},
                       index.folder().segment_path(at.segment));
    }
  }
  return {};
}

class Replay {
 public:
  Replay(SavedIndex saved, const Survey& survey)
      : survey_(survey),
        needed_(saved.needed),
        state_{std::move(saved.index), std::move(saved.progress), saved.start, saved.start,
               survey.newest()},
        folder_(state_.index->folder()) {}

  Result<LogState> run(bool repairs) {
    const Instant began = real_clock().now();
    PERDURE_TRY(find_chain());
    for (auto link = chain_.rbegin(); link != chain_.rend(); ++link) {
      PERDURE_ASSIGN(const bool goes_on, replay(*link));
      if (!goes_on) break;
    }
    state_.replay_seconds = to_seconds(real_clock().now() - began);
    if (state_.end < needed_ || chain_.empty()) {
      return lost_rows(damage_.value_or(Error{ErrorKind::damaged, "it ends too soon"}),
                       damage_ ? damage_->path : folder_.segment_path(state_.end.segment));
    }
    PERDURE_TRY(measure_segments());
    PERDURE_TRY(check_segments(*state_.index));
    if (damage_ && !repairs) {
      return Error{ErrorKind::damaged,
                   fmt::format("{}; open it with `repair` to go back to batch {}, which is whole",
                               describe_damage(), state_.progress.batch),
                   damage_->path};
    }
    PERDURE_TRY(settle());
    return std::move(state_);
  }

 private:
  std::string describe_damage() const {
    return fmt::format(
        "the log in {} is {}", damage_->path,
        damage_->kind == ErrorKind::not_found ? "missing" : "damaged: " + damage_->message);
  }

  Status note_damage(Error error, std::uint32_t segment) {
    if (!is_unsound(error) && !is_unreadable(error)) return error;
    if (error.kind != ErrorKind::not_found) error.kind = ErrorKind::damaged;
    error.path = folder_.segment_path(segment);
    damage_ = std::move(error);
    return {};
  }

  /// From the newest segment back. What comes after a broken link is of no use.
  Status find_chain() {
    std::optional<std::uint64_t> end;
    for (std::uint32_t number = state_.newest; number >= state_.start.segment && number > 0;) {
      auto file = folder_.files->open(folder_.segment_path(number));
      const auto heading = file.ok() ? folder_.read_heading(**file, number) : file.error();
      if (heading.ok()) {
        chain_.push_back(
            {number, *std::move(file), end.value_or(heading->synced), end.has_value()});
        number = heading->previous.segment;
        end = heading->previous.offset;
        continue;
      }
      PERDURE_TRY(note_damage(heading.error(), number));
      chain_.clear();
      end.reset();
      const auto after = survey_.segments.lower_bound(number);
      number = after == survey_.segments.begin() ? 0 : *std::prev(after);
    }
    if (!chain_.empty() && chain_.back().number != state_.start.segment) chain_.clear();
    return {};
  }

  /// False if the log ends here.
  Result<bool> replay(const Link& link) {
    PERDURE_ASSIGN(const std::uint64_t size, link.file->size());
    Position& at = state_.end;
    if (link.number != at.segment) at = {link.number, first_record_offset};
    last_ = link.file.get();
    while (!link.is_ended || at.offset < link.synced) {
      const Status taken = take_record(*link.file, size);
      if (taken.ok()) continue;
      if (at.offset < link.synced || !is_unsound(taken.error())) {
        PERDURE_TRY(note_damage(taken.error(), link.number));
      }
      return false;
    }
    return true;
  }

  Status take_record(File& file, std::uint64_t size) {
    Position& at = state_.end;
    PERDURE_ASSIGN(Frame frame, Frame::read(file, at.offset, round_down(size, direct_alignment),
                                            folder_.salt(at), buffers_));
    PERDURE_ASSIGN(const Record record, Record::parse(state_.index->layout(), std::move(frame)));
    if (std::optional<Progress> next = record.progress()) {
      if (next->batch != state_.progress.batch + 1) {
        return make_error(ErrorKind::damaged, "batch {} follows batch {}", next->batch,
                          state_.progress.batch);
      }
      state_.progress = state_.progress.followed_by(*std::move(next));
    }
    state_.index->apply(record, at);
    at.offset += record.frame().blocks().size();
    state_.replayed_bytes += record.frame().blocks().size();
    return {};
  }

  bool counts(std::uint32_t number) const {
    return number < state_.start.segment ||
           (number <= state_.end.segment && std::ranges::count(chain_, number, &Link::number) > 0);
  }

  Status measure_segments() const {
    for (const std::uint32_t number : survey_.segments) {
      if (!counts(number)) continue;
      PERDURE_ASSIGN(const auto file, folder_.files->open(folder_.segment_path(number)));
      PERDURE_ASSIGN(const std::uint64_t size, file->size());
      state_.index->set_size(number, size);
    }
    return {};
  }

  /// A process that was killed may have synced neither its last records nor its last names.
  Status settle() {
    PERDURE_TRY(last_->sync());
    PERDURE_TRY(folder_.files->sync_directory(folder_.path));
    if (damage_) {
      PERDURE_TRY(folder_.create_segment(++state_.newest, state_.end));
      warn(fmt::format("{}; going back to batch {}", describe_damage(), state_.progress.batch));
    }
    for (const std::uint32_t number : survey_.segments) {
      if (counts(number)) continue;
      const std::string path = folder_.segment_path(number);
      PERDURE_TRY(damage_ ? folder_.files->rename(path, path + ".cut")
                          : folder_.files->remove_file(path));
    }
    if (damage_) {
      state_.end = {state_.newest, first_record_offset};
      state_.index->set_size(state_.newest, first_record_offset);
    }
    folder_.tidy(survey_);
    return {};
  }

  const Survey& survey_;
  const Position needed_;
  LogState state_;
  const LogFolder folder_;
  std::vector<Link> chain_;
  File* last_ = nullptr;
  std::optional<Error> damage_;  ///< The earliest.
  Buffers buffers_;
};

}  // namespace

Result<LogState> recover(const LogFolder& folder, const Survey& survey, const Layout& wanted,
                         bool repairs) {
  PERDURE_ASSIGN(SavedIndex saved, load_index(folder));
  if (!wanted.empty()) PERDURE_TRY(check_same_tables(saved.index->layout(), wanted));
  return Replay(std::move(saved), survey).run(repairs);
}

}  // namespace perdure::tables
