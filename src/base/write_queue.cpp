#include "base/write_queue.hpp"

#ifdef PERDURE_HAVE_URING

#include <liburing.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace perdure {
namespace {

/// liburing maps its rings with raw system calls. This shows ThreadSanitizer that a ring at the
/// address of an earlier one comes after it.
std::atomic<std::uint64_t> ring_changes = 0;

class RingQueue final : public WriteQueue {
 public:
  explicit RingQueue(int descriptor)
      : descriptor_(descriptor), ready_(io_uring_queue_init(capacity, &ring_, 0) == 0) {
    ++ring_changes;
  }
  ~RingQueue() override {
    if (!ready_) return;
    while (pending() > 0) finish_oldest();
    ++ring_changes;
    io_uring_queue_exit(&ring_);
  }
  RingQueue(const RingQueue&) = delete;
  RingQueue& operator=(const RingQueue&) = delete;

  bool ready() const { return ready_; }
  std::size_t pending() const final { return started_ - finished_; }

  void start(std::uint64_t offset, ByteView bytes) override {
    const std::size_t index = started_++ % capacity;
    entries_[index] = {{offset, bytes}, /*done=*/true};
    if (refused_) return;
    io_uring_sqe* request = io_uring_get_sqe(&ring_);
    io_uring_prep_write(request, descriptor_, bytes.data(), bytes.size(), offset);
    request->user_data = index;
    // A refused request stays in the ring, so nothing may be submitted after it. It and all later
    // ones come back as writes of no bytes, which the caller completes another way.
    refused_ = io_uring_submit(&ring_) != 1;
    entries_[index].done = refused_;
  }

  Outcome finish_oldest() final {
    Entry& oldest = entries_[finished_++ % capacity];
    while (!oldest.done) {
      io_uring_cqe* completion = nullptr;
      const int code = io_uring_wait_cqe(&ring_, &completion);
      if (code == -EINTR || code == -EAGAIN) continue;
      if (code < 0) {
        oldest.outcome.error = -code;
        break;
      }
      Entry& entry = entries_[completion->user_data];
      entry.done = true;
      if (completion->res < 0) {
        entry.outcome.error = -completion->res;
      } else {
        entry.outcome.written = static_cast<std::size_t>(completion->res);
      }
      io_uring_cqe_seen(&ring_, completion);
    }
    return oldest.outcome;
  }

 private:
  struct Entry {
    Outcome outcome;
    bool done = false;
  };

  int descriptor_;
  io_uring ring_{};
  bool ready_;
  bool refused_ = false;
  std::array<Entry, capacity> entries_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

std::unique_ptr<WriteQueue> WriteQueue::create(int descriptor) {
  auto queue = std::make_unique<RingQueue>(descriptor);
  if (!queue->ready()) return nullptr;
  return queue;
}

}  // namespace perdure

#else

std::unique_ptr<perdure::WriteQueue> perdure::WriteQueue::create(int /*descriptor*/) {
  return nullptr;
}

#endif
