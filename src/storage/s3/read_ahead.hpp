#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "storage/s3/object.hpp"

namespace perdure::s3 {

/// Fetches ranges before they are read, within one budget of threads and memory for all the
/// readers of a tier. Thread-safe.
class ReadAhead {
 public:
  static constexpr std::uint64_t most_bytes = 32 * mib;

  explicit ReadAhead(std::shared_ptr<Client> client) : client_(std::move(client)) {}
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  /// Ranges lie within their object, here and below.
  void expect(const Object& object, std::uint64_t offset, std::uint64_t size);
  /// Takes what it can from ranges that were expected, and fetches the rest.
  Status read(const Object& object, std::uint64_t offset, MutableBytes into);
  /// Must be called before `object` is destroyed.
  void forget(const Object& object);

 private:
  enum class State : std::uint8_t { queued, fetching, fetched, failed };

  struct Extent {
    const Object* object = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
    std::uint64_t unread = 0;
    State state = State::queued;
    std::uint64_t misses_at_use = 0;
    std::atomic<bool> cancelled = false;
    std::unique_ptr<std::byte[]> bytes;
  };
  using Extents = std::list<std::shared_ptr<Extent>>;

  void fetch_until_stopped();
  /// Each needs the lock.
  void queue(const Object& object, std::uint64_t offset, std::uint64_t end);
  std::shared_ptr<Extent> first_overlap(const Object& object, std::uint64_t offset,
                                        std::uint64_t end) const;
  std::shared_ptr<Extent> next_to_fetch() const;
  void fetch(Extent& extent, std::unique_lock<std::mutex>& lock);
  void note_miss();
  /// What is left of a range that was read in part, well before `offset`, has been skipped.
  void drop_passed(const Object& object, std::uint64_t offset);

  std::shared_ptr<Client> client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Extents extents_;  ///< Oldest first. Those of one object don't overlap.
  std::uint64_t misses_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure::s3
