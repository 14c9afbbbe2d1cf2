#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.hpp"

namespace perdure {

/// Runs jobs one after another, in the order posted. Thread-safe. Jobs must not throw.
class Worker {
 public:
  /// With `threaded` false, post runs each job before it returns.
  Worker(const char* name, bool threaded);
  /// Runs what is still queued.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void post(std::function<void()> job);
  /// For a long job to show that it is getting somewhere.
  void note_progress() { ++progress_; }
  std::uint64_t progress() const { return progress_; }
  /// Waits until no job is left. False if nothing progresses for `patience`.
  [[nodiscard]] bool drain(Duration patience);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::size_t posted_ = 0;
  std::size_t finished_ = 0;
  std::atomic<std::uint64_t> progress_ = 0;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace perdure
