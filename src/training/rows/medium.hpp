#pragma once

#include "storage/store/store.hpp"
#include "training/rows/record.hpp"

namespace perdure::tables {

/// Counts since the open. perdure/table.h explains them.
struct Statistics {
  std::uint64_t safe_batch = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t compactions = 0;
  std::uint64_t replayed_bytes = 0;
  double replay_seconds = 0;
  std::uint64_t cache_misses = 0;
  std::uint64_t rows_mended = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
};

/// What holds a group. One thread uses it at a time. Ids have been checked.
class Keeper {
 public:
  virtual ~Keeper() = default;

  virtual const Layout& layout() const = 0;
  /// If so, all of its rows are filled in order, and it is established, before anything else.
  /// Until then it doesn't exist for whoever opens it next.
  virtual bool is_new() const = 0;
  /// Null `rows` are zeros.
  virtual Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) = 0;
  virtual Status establish(const Progress& progress) = 0;

  /// As of the last commit.
  virtual const Progress& progress() const = 0;
  /// Until that is as safe as it will get.
  virtual Result<Level> wait() = 0;
  virtual Result<Statistics> statistics() = 0;
};

/// Keeps rows, and knows nothing of training.
class Medium : public Keeper {
 public:
  /// Gives whole rows, side by side, as of the last commit.
  virtual Status read(std::size_t table, Ids ids, float* rows) = 0;
  /// The next batch is likely to change these.
  virtual Status expect(std::size_t /*table*/, Ids /*ids*/) { return {}; }
  /// After an error, the batch isn't committed, unless all later calls fail too.
  virtual Status commit(const Record& batch) = 0;
};

}  // namespace perdure::tables
