#include "base/worker.hpp"

#include "base/threads.hpp"

namespace perdure {

Worker::Worker(const char* name, bool threaded) {
  if (threaded) thread_ = start_thread(name, [this] { run(); });
}

Worker::~Worker() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void Worker::post(std::function<void()> job) {
  if (!thread_.joinable()) {
    job();
    return;
  }
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  ++posted_;
  changed_.notify_all();
}

bool Worker::drain(Duration patience) {
  std::unique_lock lock(mutex_);
  while (finished_ != posted_) {
    const std::uint64_t before = progress_;
    changed_.wait_for(lock, patience, [&] { return finished_ == posted_; });
    if (progress_ == before) return false;
  }
  return true;
}

void Worker::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    ++finished_;
    ++progress_;
    changed_.notify_all();
  }
}

}  // namespace perdure
