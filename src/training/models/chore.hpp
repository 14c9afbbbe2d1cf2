#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "base/threads.hpp"

namespace perdure::models {

/// A thread that does a round of work when it is woken, and at least once in each `period`. A round
/// says whether there may be more to do at once.
class Chore {
 public:
  Chore(const char* name, Duration period, std::function<bool()> round)
      : period_(period), round_(std::move(round)), thread_(start_thread(name, [this] { run(); })) {}
  /// Waits for the round in progress.
  ~Chore() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  Chore(const Chore&) = delete;
  Chore& operator=(const Chore&) = delete;

  /// Returns a ticket for the next round to begin.
  std::uint64_t wake() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
    return wanted_ = begun_ + 1;
  }
  /// Whether that round ends within `wait`.
  bool await(std::uint64_t ticket, Duration wait) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, wait, [&] { return ended_ >= ticket; });
  }

 private:
  void run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      ++begun_;
      lock.unlock();
      const bool has_more =
          without_exceptions([&] { return Result<bool>(round_()); }).value_or(false);
      lock.lock();
      ++ended_;
      changed_.notify_all();
      changed_.wait_for(lock, period_, [&] { return has_more || stopping_ || wanted_ > begun_; });
    }
  }

  const Duration period_;
  const std::function<bool()> round_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t wanted_ = 0;
  std::uint64_t begun_ = 0;
  std::uint64_t ended_ = 0;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace perdure::models
