#include "training/tables/local_engine.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <numeric>

#include "base/threads.hpp"
#include "base/units.hpp"
#include "training/tables/window.hpp"

namespace perdure::tables {
namespace {

/// The distinct rows of a table that a batch changes.
struct Touched {
  SourceRows old;                    ///< Its picks are `places`.
  std::vector<RowId> ids;            ///< In the order in which they first occur.
  std::vector<std::int64_t> places;  ///< Of each of those in the window.
  std::vector<std::int64_t> rows;    ///< For each of the batch's ids, which of those it is.
};

Status find_touched(Window& window, const TableShape& table, const TableChange& change,
                    Touched& touched) {
  const Ids ids = change.bags.ids;
  PERDURE_ASSIGN(const SourceRows all, window.cover(ids));
  touched.ids.clear();
  touched.places.clear();
  touched.rows.resize(ids.size());
  std::vector<std::int32_t> row_of(ids.empty() ? 0 : window.size(), -1);
  for (std::size_t item = 0; item < ids.size(); ++item) {
    std::int32_t& row = row_of[static_cast<std::size_t>(all.picks[item])];
    if (row < 0) {
      row = static_cast<std::int32_t>(touched.ids.size());
      touched.ids.push_back(ids[item]);
      touched.places.push_back(all.picks[item]);
    } else if (!change.descent) {
      return make_error(ErrorKind::invalid_argument,
                        "row {} of {} is given new values twice; the ids must be distinct",
                        ids[item], table.name);
    }
    touched.rows[item] = row;
  }
  touched.old = {all.start, all.stride, touched.places.data()};
  return {};
}

void compute_rows(TargetRows rows, std::size_t dim, const TableChange& change,
                  const Touched& touched) {
  const std::size_t count = touched.ids.size();
  if (change.descent) {
    std::fill_n(rows.start, count * rows.stride, 0.0F);
    spread_rows({rows.start, rows.stride, touched.rows.data()}, change.values.data(),
                change.bags.shape(), dim);
    return descend_rows(rows, touched.old, count, dim, *change.descent);
  }
  copy_rows(rows, {change.values.data(), dim}, count, dim);
  for (std::size_t row = 0; row < count; ++row) rows[row][dim] = touched.old[row][dim];
}

class LocalEngine final : public Engine {
 public:
  LocalEngine(std::unique_ptr<Medium> medium, bool threaded)
      : medium_(std::move(medium)), touched_(layout().size()) {
    for (std::size_t index = 0; index < most_batches_ahead * layout().size(); ++index) {
      windows_.emplace_back(*medium_, index % layout().size());
    }
    if (threaded) thread_ = start_thread("perdure-table", [this] { run(); });
  }

  ~LocalEngine() override {
    const Turn turn(*this);
    stopping_ = true;
  }

  const Layout& layout() const override { return medium_->layout(); }
  bool is_new() const override { return medium_->is_new(); }
  const Progress& progress() const override { return medium_->progress(); }

  // The thread has no work before the first `prepare`.
  Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) override {
    return medium_->fill(table, first, count, rows);
  }
  Status establish(const Progress& progress) override { return medium_->establish(progress); }

  Result<Level> wait() override {
    const Turn turn(*this);
    return medium_->wait();
  }

  Result<Statistics> statistics() override {
    const Turn turn(*this);
    PERDURE_ASSIGN(Statistics now, medium_->statistics());
    now.rows_mended = rows_mended_;
    return now;
  }

  Status prepare(std::size_t table, std::uint64_t batch, Bags bags) override {
    const Turn turn(*this);
    window(table, batch - progress().batch).ask_for(std::move(bags));
    note_work();
    return {};
  }

  Status lookup(std::size_t table, Ids ids, float* values) override {
    const Turn turn(*this);
    PERDURE_ASSIGN(const SourceRows rows, window(table, 1).cover(ids));
    copy_rows({values, layout()[table].dim}, rows, ids.size(), layout()[table].dim);
    return {};
  }

  Status pool(std::size_t table, const Bags& bags, float* sums) override {
    const Turn turn(*this);
    if (const std::vector<float>* early = window(table, 1).early_sums(bags)) {
      std::ranges::copy(*early, sums);
      return {};
    }
    PERDURE_ASSIGN(const SourceRows rows, window(table, 1).cover(bags.ids));
    pool_rows(sums, rows, bags.shape(), layout()[table].dim);
    return {};
  }

  Status scan(std::size_t table, RowId first, std::size_t count, float* rows) override {
    std::vector<RowId> ids(count);
    std::iota(ids.begin(), ids.end(), first);
    const Turn turn(*this);
    return medium_->read(table, ids, rows);
  }

  Status commit(const Change& change) override {
    const Turn turn(*this);
    PERDURE_ASSIGN(const Record batch, compute(change));
    PERDURE_TRY(medium_->commit(batch));
    for (std::size_t table = 0; table < layout().size(); ++table) {
      window(table, 0).clear();
      for (std::uint64_t ahead = 1; ahead < most_batches_ahead; ++ahead) {
        rows_mended_ += window(table, ahead).mend(batch.ids(table), batch.rows(table));
      }
    }
    note_work();
    return {};
  }

 private:
  /// The application's hold on the engine, for which the thread steps aside.
  class Turn {
   public:
    explicit Turn(LocalEngine& engine) : engine_(engine) {
      engine_.is_wanted_ = true;
      engine_.mutex_.lock();
      engine_.is_wanted_ = false;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const bool wakes = engine_.has_work_ || engine_.stopping_;
      engine_.mutex_.unlock();
      if (wakes) engine_.changed_.notify_one();
    }

   private:
    LocalEngine& engine_;
  };

  /// That of the batch that is so many after the last committed one.
  Window& window(std::size_t table, std::uint64_t ahead) {
    return windows_[(progress().batch + ahead) % most_batches_ahead * layout().size() + table];
  }

  Result<Record> compute(const Change& change) {
    std::uint64_t bytes = change.progress.dense ? change.progress.dense->size() : 0;
    std::vector<std::size_t> counts;
    for (std::size_t table = 0; table < layout().size(); ++table) {
      Touched& touched = touched_[table];
      PERDURE_TRY(find_touched(window(table, 1), layout()[table], change.tables[table], touched));
      counts.push_back(touched.ids.size());
      bytes += Record::bytes_for(layout()[table], touched.ids.size());
    }
    if (bytes > most_batch_bytes) {
      return make_error(ErrorKind::invalid_argument, "it changes {}, and a batch may change {}",
                        format_size(bytes), format_size(most_batch_bytes));
    }
    Record batch(layout(), std::move(counts), progress().followed_by(change.progress), buffers_);
    for (std::size_t table = 0; table < layout().size(); ++table) {
      std::ranges::copy(touched_[table].ids, batch.ids(table).begin());
      compute_rows(batch.entries(table), layout()[table].dim, change.tables[table],
                   touched_[table]);
    }
    return batch;
  }

  void note_work() {
    has_work_ = true;
    while (!thread_.joinable() && has_work_) has_work_ = step();
  }

  bool step() {
    for (std::uint64_t ahead = 1; ahead <= most_batches_ahead; ++ahead) {
      for (std::size_t table = 0; table < layout().size(); ++table) {
        if (window(table, ahead).step(ahead == 1)) return true;
      }
    }
    return false;
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return stopping_ || (has_work_ && !is_wanted_); });
      if (stopping_) return;
      has_work_ = step();
    }
  }

  const std::unique_ptr<Medium> medium_;
  std::vector<Window> windows_;
  std::vector<Touched> touched_;
  Buffers buffers_;
  std::uint64_t rows_mended_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> is_wanted_ = false;
  bool has_work_ = false;
  bool stopping_ = false;
  std::jthread thread_;  ///< Last, so that it is joined first.
};

}  // namespace

std::unique_ptr<Engine> make_local_engine(std::unique_ptr<Medium> medium, bool threaded) {
  return std::make_unique<LocalEngine>(std::move(medium), threaded);
}

}  // namespace perdure::tables
