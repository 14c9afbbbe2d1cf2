#pragma once

#include <mutex>

#include "memory/pool/server.hpp"

namespace perdure::pool {

/// One slow link, on which transfers take turns. Thread-safe.
class Shaper {
 public:
  explicit Shaper(const Shape& shape) : shape_(shape) {}

  void reshape(const Shape& shape) {
    const std::lock_guard lock(mutex_);
    shape_ = shape;
    free_at_ = {};
  }

  /// When a transfer that is asked for `now` would be done.
  Instant book(std::uint64_t bytes, Instant now) {
    const std::lock_guard lock(mutex_);
    free_at_ = std::max(free_at_, now);
    if (shape_.bandwidth != 0) free_at_ += Duration(bytes * 1'000'000'000 / shape_.bandwidth);
    return free_at_ + shape_.latency;
  }

 private:
  std::mutex mutex_;
  Shape shape_;
  Instant free_at_;
};

}  // namespace perdure::pool
