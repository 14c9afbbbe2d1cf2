#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "base/clock.hpp"
#include "training/redo/log.hpp"

namespace perdure::tables {

/// Feeds a log from a queue, on a thread. A failure loses nothing: the batches stay queued, and the
/// next call tries them again.
class LogWriter {
 public:
  /// Without a thread, the calls that wait do the work. `lock` is kept while anything may be
  /// written.
  LogWriter(std::shared_ptr<Log> log, std::shared_ptr<void> lock, Duration patience, bool threaded);
  /// Drops what is still queued.
  ~LogWriter();
  LogWriter(const LogWriter&) = delete;
  LogWriter& operator=(const LogWriter&) = delete;

  void post(Record batch);
  /// Until at most `most` batches are queued, or none if the last attempt failed.
  Status await(std::size_t most);
  /// After `await` has failed: takes back the last batch. False if it is being written.
  bool withdraw();
  std::size_t queued() const;

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
  const Duration patience_;
  std::jthread thread_;
};

}  // namespace perdure::tables
