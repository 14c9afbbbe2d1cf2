#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "memory/classes/classify.hpp"
#include "memory/classes/pages.hpp"

namespace perdure::classes {

/// An allocator whose memory is in one class, and shares no page with anything else, so that it
/// can be moved alone. Thread-safe. Destroying it frees all that it gave out.
class Heap {
 public:
  static constexpr std::size_t largest_alignment = 2 * mib;
  /// Blocks up to this size are kept for reuse. A larger one is a mapping of its own.
  static constexpr std::size_t largest_pooled = mib;

  /// In the first of the `wanted` classes that the calling thread has.
  static Result<std::unique_ptr<Heap>> create(std::string_view wanted, bool strict);
  Heap(MemoryClass where, bool strict, Pages& pages = real_pages());
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  /// `alignment` is a power of two. A block that isn't pooled starts as zeros.
  Result<void*> allocate(std::size_t size, std::size_t alignment);
  /// Accepts null.
  void free(void* block) noexcept;

  /// Moves all of it, at the same addresses, while other threads go on using it. If some pages
  /// can't move it is `busy`, but the heap is in the new class all the same.
  Status migrate(MemoryClass where);
  Status migrate(std::string_view wanted);

  /// It lasts as long as the heap.
  const std::string& class_name();
  Result<Residence> residence();

 private:
  static constexpr std::size_t block_sizes = 60;

  /// Blocks of one size.
  struct Bin {
    void* freed = nullptr;  ///< Each holds the address of the next.
    MutableBytes fresh;
  };
  /// Threads are spread over these, so that they seldom wait for each other.
  struct alignas(64) Lane {
    std::mutex mutex;
    MutableBytes uncut;  ///< The rest of its latest segment.
    std::array<Bin, block_sizes> bins;
  };
  struct Segment;

  Result<Segment*> map_segment(std::size_t size, Lane* lane);
  Status refill(Lane& lane, std::size_t bin);
  Result<Residence> count_resident();

  std::array<Lane, 8> lanes_;
  Pages& pages_;
  const bool strict_;
  std::mutex mutex_;  ///< For what follows. It is taken after a lane's.
  MemoryClass where_;
  std::set<std::string> names_;
  std::map<std::byte*, std::size_t> mappings_;
};

}  // namespace perdure::classes
