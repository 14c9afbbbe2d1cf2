#include "training/redo/redo_medium.hpp"

#include <algorithm>
#include <numeric>

#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "training/redo/log_writer.hpp"
#include "training/rows/row_cache.hpp"
#include "training/rows/row_set.hpp"

namespace perdure::tables {
namespace {

/// The memory that a group may come to use. A new one's is still free, as the kernel counts.
class Promise {
 public:
  Promise(const Layout& layout, std::uint64_t cache_bytes) {
    const std::uint64_t index_bytes = total_rows(layout) * sizeof(Location);
    if (cache_bytes == 0) {
      const MemoryFacts memory = memory_facts();
      const std::uint64_t limit = memory.limit_bytes / 4 * 3;
      const std::uint64_t free =
          std::min(memory.headroom_bytes / 4 * 3, limit - std::min(limit, in_process.load()));
      cache_bytes = free - std::min(free, index_bytes);
    }
    std::uint64_t all = 0;
    for (const TableShape& table : layout) all += table.rows * table.row_floats() * sizeof(float);
    share_ = static_cast<double>(cache_bytes) / static_cast<double>(all);
    in_process += bytes_ = index_bytes + std::min(all, cache_bytes);
  }
  Promise(const Promise&) = delete;
  Promise& operator=(const Promise&) = delete;
  ~Promise() { in_process -= bytes_; }

  double cached_share() const { return share_; }

 private:
  static inline std::atomic<std::uint64_t> in_process = 0;
  double share_ = 0;
  std::uint64_t bytes_ = 0;
};

class RedoMedium final : public Medium {
 public:
  RedoMedium(LogState state, const RedoOptions& options, Level level, std::shared_ptr<void> lock)
      : options_(options),
        level_(level),
        promise_(state.index->layout(), options.cache_bytes),
        lock_(std::move(lock)),
        progress_(state.progress),
        statistics_{.replayed_bytes = state.replayed_bytes,
                    .replay_seconds = state.replay_seconds} {
    const Sizes sizes = sizes_for(state.index->layout(), options.log_bytes);
    log_ = std::make_shared<Log>(std::move(state), sizes);
    for (const TableShape& table : layout()) caches_.emplace_back(table, promise_.cached_share());
  }

  /// For one that was recovered.
  Status load() {
    std::set<std::uint32_t> segments;
    for (const auto& [number, size] : log_->index().sizes()) {
      if (caches_.front().is_whole()) segments.insert(number);
    }
    for (Sweep sweep(log_->index(), log_->sizes(), segments); !sweep.is_done();) {
      PERDURE_ASSIGN(const std::optional<Record> record, sweep.step());
      if (!record) continue;
      if (const Status sound = check_entries(*record); !sound.ok()) {
        return lost_rows(sound.error(), log_->index().folder().segment_path(sweep.segment()));
      }
      put(*record);
    }
    start_writer();
    return {};
  }

  const Layout& layout() const override { return log_->index().layout(); }
  bool is_new() const override { return !writer_; }

  Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) override {
    if (rows == nullptr) return {};
    std::vector<std::size_t> counts(layout().size());
    counts[table] = count;
    const Record record(layout(), std::move(counts), std::nullopt, buffers_);
    std::iota(record.ids(table).begin(), record.ids(table).end(), first);
    const std::size_t width = layout()[table].row_floats();
    copy_rows(record.entries(table), {rows, width}, count, width);
    if (caches_[table].is_whole()) put(record);
    return log_->append({&record, 1});
  }

  Status establish(const Progress& progress) override {
    progress_ = progress;
    log_->set_progress(progress);
    PERDURE_TRY(log_->save_index());
    PERDURE_TRY(log_->index().folder().end_making());
    start_writer();
    return {};
  }

  const Progress& progress() const override { return progress_; }

  Result<Level> wait() override {
    PERDURE_TRY(await(0));
    return level_;
  }

  Result<Statistics> statistics() override {
    Statistics now = statistics_;
    now.safe_batch = safe_batch();
    for (const auto& [number, size] : log_->index().sizes()) now.stored_bytes += size;
    now.bytes_written = log_->bytes_written();
    now.compactions = log_->compactions();
    return now;
  }

  Status read(std::size_t table, Ids ids, float* rows) override {
    PERDURE_TRY(broken_);
    const std::size_t width = layout()[table].row_floats();
    std::vector<RowId> stored_ids;
    std::vector<std::int64_t> places;
    for (const std::size_t miss : caches_[table].get(ids, rows)) {
      if (const float* const row = find_unsynced(table, ids[miss])) {
        std::copy_n(row, width, rows + miss * width);
        continue;
      }
      stored_ids.push_back(ids[miss]);
      places.push_back(static_cast<std::int64_t>(miss));
    }
    if (places.empty()) return {};
    std::vector<float> stored(places.size() * width);
    PERDURE_TRY(log_->index().read(table, stored_ids, stored.data()));
    copy_rows({rows, width, places.data()}, {stored.data(), width}, places.size(), width);
    caches_[table].put(stored_ids, {stored.data(), width});
    statistics_.cache_misses += places.size();
    return {};
  }

  Status commit(const Record& batch) override {
    PERDURE_TRY(await(std::max<std::uint32_t>(options_.max_lag, 1) - 1));
    while (unsynced_.size() > writer_->queued()) unsynced_.pop_front();
    Progress next = *batch.progress();
    std::deque<Unsynced> added(caches_.front().is_whole() ? 0 : 1, {batch});
    for (std::size_t table = 0; !added.empty() && table < caches_.size(); ++table) {
      RowSet& set = added.front().sets.emplace_back();
      for (const RowId id : batch.ids(table)) set.add(id);
    }
    writer_->post(batch);
    if (Status synced = options_.max_lag == 0 ? writer_->await(0) : Status{}; !synced.ok()) {
      if (!writer_->withdraw()) broken_ = synced.error().within("it must be opened again");
      return synced;
    }
    progress_ = std::move(next);
    put(batch);
    if (!added.empty()) unsynced_.push_back(std::move(added.front()));
    return {};
  }

 private:
  /// A batch that the index may not know of yet, and whose rows the cache may have dropped.
  struct Unsynced {
    Record batch;
    std::vector<RowSet> sets;
  };

  void start_writer() {
    writer_.emplace(log_, std::move(lock_), options_.patience, options_.threaded);
  }

  std::uint64_t safe_batch() const {
    return progress_.batch - std::min<std::uint64_t>(progress_.batch, writer_->queued());
  }

  Status await(std::size_t most) {
    PERDURE_TRY(broken_);
    const Status written = writer_->await(most);
    if (written.ok()) return {};
    Error error = written.error();
    error.message += fmt::format(
        "; batch {} is stored, and later ones are kept in memory until a "
        "commit or wait succeeds",
        safe_batch());
    return error;
  }

  Status check_entries(const Record& record) const {
    for (std::size_t table = 0; table < caches_.size(); ++table) {
      const SourceRows entries = record.rows(table);
      std::size_t row = 0;
      for (const RowId id : record.ids(table)) {
        PERDURE_TRY(check_entry(layout()[table], id, entries[row++]));
      }
    }
    return {};
  }

  void put(const Record& record) {
    for (std::size_t table = 0; table < caches_.size(); ++table) {
      caches_[table].put(record.ids(table), record.rows(table));
    }
  }

  const float* find_unsynced(std::size_t table, RowId id) const {
    for (auto one = unsynced_.rbegin(); one != unsynced_.rend(); ++one) {
      const std::int64_t place = one->sets[table].find(id);
      if (place != RowSet::absent) return one->batch.rows(table)[static_cast<std::size_t>(place)];
    }
    return nullptr;
  }

  const RedoOptions options_;
  const Level level_;
  const Promise promise_;
  std::shared_ptr<void> lock_;
  Progress progress_;
  Statistics statistics_;
  Status broken_;
  std::shared_ptr<Log> log_;
  Buffers buffers_;
  std::vector<RowCache> caches_;
  std::deque<Unsynced> unsynced_;
  std::optional<LogWriter> writer_;
};

Status check_fit(const Survey& survey, const Layout& wanted) {
  if (survey.has_group()) return {};
  if (wanted.empty()) return Error{ErrorKind::not_found, "there are none"};
  if (!survey.foreign.empty()) {
    return make_error(ErrorKind::exists, "tables need a folder of their own, and this one has {}",
                      in_quotes(survey.foreign));
  }
  const std::uint64_t index_bytes = total_rows(wanted) * sizeof(Location);
  if (const std::uint64_t limit = memory_facts().limit_bytes; index_bytes > limit) {
    return make_error(ErrorKind::no_space,
                      "the index of {} rows takes {}, and there is {} of memory",
                      total_rows(wanted), format_size(index_bytes), format_size(limit));
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Medium>> open_redo_medium(
    FileSystem& files, const std::string& folder, const Layout& wanted, const RedoOptions& options,
    const std::function<Result<std::shared_ptr<void>>(const std::string& path)>& lock) {
  if (options.log_bytes != 0 && options.log_bytes < least_log_bytes) {
    return make_error(ErrorKind::invalid_argument, "the log takes at least {}",
                      format_size(least_log_bytes));
  }
  const LogFolder place{&files, folder, random_id()};
  PERDURE_ASSIGN(Survey survey, place.survey());
  PERDURE_TRY(check_fit(survey, wanted));
  PERDURE_TRY(make_directories(files, folder));
  std::shared_ptr<void> locked;
  if (lock) {
    PERDURE_ASSIGN(locked, lock(fmt::format("{}/{}", folder, lock_file)));
    PERDURE_ASSIGN(survey, place.survey());
    PERDURE_TRY(check_fit(survey, wanted));
  }
  PERDURE_ASSIGN(const VolumeFacts volume, files.volume(folder));
  const Level level = volume.in_memory ? Level::staged : Level::durable;
  if (!survey.has_group()) {
    PERDURE_TRY(place.begin_making(survey));
    return std::make_unique<RedoMedium>(LogState{std::make_unique<RowIndex>(place, wanted)},
                                        options, level, std::move(locked));
  }
  PERDURE_ASSIGN(LogState state, recover(place, survey, wanted, options.repairs));
  auto medium = std::make_unique<RedoMedium>(std::move(state), options, level, std::move(locked));
  PERDURE_TRY(medium->load());
  return medium;
}

}  // namespace perdure::tables
