#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace perdure::far {

/// Threads of which one wakes for each event: the one that slept last, whose caches are warm.
/// Whenever none is left asleep, another is started, up to a limit.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { stop(); }

  /// `work` is called when `descriptor` has new input, all of which it must read.
  Status start(int descriptor, std::function<void()> work);
  /// Has `work` called once more.
  void nudge() const;
  /// Waits for the calls in progress.
  void stop();

 private:
  void hire();
  void serve();

  std::function<void()> work_;
  Descriptor events_;
  Descriptor nudges_;
  std::atomic<int> asleep_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure::far
