#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "memory/pool/backing.hpp"
#include "memory/pool/free_list.hpp"

namespace perdure::pool {

inline constexpr std::uint64_t granule = 4 * kib;

/// Hands out a backing's extents, always as zeros. Thread-safe.
class Arena {
 public:
  struct Usage {
    std::uint64_t size = 0;
    std::uint64_t held = 0;  ///< Taken from the host.
    std::uint64_t used = 0;
  };

  explicit Arena(std::unique_ptr<Backing> backing);

  /// A failure to grow leaves it as it was.
  Status resize(std::uint64_t size);
  /// `size` is a multiple of the granule.
  Result<std::vector<Extent>> take(std::uint64_t size);
  /// Zeroes what `take` would have to, for up to `limit`. False if more is left.
  bool prepare(std::uint64_t size, Duration limit);
  /// Quick, since the zeroing comes later.
  void release(const std::vector<Extent>& extents);
  /// Zeroes a little of what was released, or gives it to the host. False if there was nothing to
  /// do.
  bool tidy();

  Usage usage() const;
  const Backing& backing() const { return *backing_; }

 private:
  bool scrub(std::unique_lock<std::mutex>& lock, std::uint64_t most);
  Status grow(std::uint64_t size);

  const std::unique_ptr<Backing> backing_;
  std::mutex resizing_;
  mutable std::mutex mutex_;
  std::condition_variable scrubbed_;
  Usage usage_;
  FreeList clean_;
  FreeList dirty_;
  FreeList untaken_;
};

/// What one name uses, and may.
struct Account {
  std::string name;
  std::atomic<std::uint64_t> used = 0;
  std::atomic<std::uint64_t> quota = 0;  ///< 0 for none.
  std::atomic<bool> is_exempt = false;   ///< While it arrives with what it has, which may be more.
};

/// A range of bytes that can grow, charged to an account. Thread-safe.
class Segment {
 public:
  Segment(Arena& arena, std::shared_ptr<Account> account)
      : arena_(arena), account_(std::move(account)) {}
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  /// Does nothing if it is that large already.
  Status grow_to(std::uint64_t size);
  std::uint64_t size() const;
  /// The memory at `offset`, up to `most` bytes or the end of its extent. The range is within it.
  MutableBytes run_at(std::uint64_t offset, std::uint64_t most) const;
  std::vector<Extent> extents() const;

 private:
  Arena& arena_;
  const std::shared_ptr<Account> account_;
  mutable std::mutex mutex_;
  remote::ExtentChain chain_;
  std::uint64_t size_ = 0;
};

}  // namespace perdure::pool
