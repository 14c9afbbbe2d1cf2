#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "base/result.hpp"

namespace perdure::analysis {

/// Keeps the shards that were opened last open, since a version may have more than a process may
/// have files. Thread-safe.
class OpenShards {
 public:
  /// `owner` is what the shards refer to, and so outlives them.
  explicit OpenShards(std::shared_ptr<const void> owner = {}) : owner_(std::move(owner)) {}

  void keep(std::shared_ptr<void> shard) {
    const std::lock_guard lock(mutex_);
    kept_.push_back(std::move(shard));
    if (kept_.size() > most_kept) kept_.pop_front();
  }

 private:
  static constexpr std::size_t most_kept = 64;

  std::shared_ptr<const void> owner_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<void>> kept_;
};

/// Something that is opened again if it has been closed. Thread-safe.
template <class T>
class Reopened {
 public:
  using Open = std::function<Result<std::unique_ptr<T>>()>;

  Reopened(std::shared_ptr<OpenShards> open_shards, Open open)
      : open_shards_(std::move(open_shards)), open_(std::move(open)) {}

  Result<std::shared_ptr<T>> get() {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<T> opened = last_.lock();
    if (opened) return opened;
    PERDURE_ASSIGN(opened, open_());
    last_ = opened;
    open_shards_->keep(opened);
    return opened;
  }

 private:
  std::shared_ptr<OpenShards> open_shards_;
  Open open_;
  std::mutex mutex_;
  std::weak_ptr<T> last_;
};

}  // namespace perdure::analysis
