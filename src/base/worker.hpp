#pragma once

#include <condition_variable>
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
  /// Waits until no job is left. False if a single job takes longer than `patience`.
  [[nodiscard]] bool drain(Duration patience);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::size_t posted_ = 0;
  std::size_t finished_ = 0;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace perdure
