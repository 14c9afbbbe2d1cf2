#pragma once

// Containers in a far region:
//
//     perdure::FarResource far{"index", 64 * gib, options};
//     std::pmr::vector<double> weights(count, &far);
//     std::pmr::unsynchronized_pool_resource nodes{&far};    // for many small objects
//     std::pmr::unordered_map<long, Row> rows{&nodes};

#include <cstdint>
#include <iterator>
#include <map>
#include <memory_resource>
#include <mutex>
#include <new>
#include <perdure/far.hpp>
#include <set>

namespace perdure {
inline namespace v1 {

/// Gives out the smallest free block that fits, and throws std::bad_alloc if there is none. Its
/// records are local, so allocating never faults. Whole pages that are given back are discarded.
/// Thread-safe.
class FarResource : public std::pmr::memory_resource {
 public:
  FarResource(const std::string& name, std::size_t size, const FarOptions& options = {})
      : region_(name, size, options),
        page_size_(static_cast<std::size_t>(region_.statistics().page_size)) {
    add_free(0, size);
  }

  const FarRegion& region() const noexcept { return region_; }

 private:
  static std::size_t round_up(std::size_t value, std::size_t step) noexcept {
    return (value + step - 1) / step * step;
  }
  /// Slivers between blocks would only lengthen the search.
  static std::size_t block_size(std::size_t bytes) noexcept {
    return round_up(bytes == 0 ? 1 : bytes, alignof(std::max_align_t));
  }
  std::uintptr_t base() const noexcept { return reinterpret_cast<std::uintptr_t>(region_.data()); }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (bytes > region_.size()) throw std::bad_alloc();
    const std::size_t wanted = block_size(bytes);
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto block = by_size_.lower_bound({wanted, 0}); block != by_size_.end(); ++block) {
      const auto [size, offset] = *block;
      const std::size_t start = round_up(base() + offset, alignment) - base();
      if (start - offset > size - wanted) continue;
      remove_free(offset, size);
      add_free(offset, start - offset);
      add_free(start + wanted, offset + size - start - wanted);
      return static_cast<char*>(region_.data()) + start;
    }
    throw std::bad_alloc();
  }

  void do_deallocate(void* address, std::size_t bytes, std::size_t /*alignment*/) override {
    std::size_t start = reinterpret_cast<std::uintptr_t>(address) - base();
    std::size_t end = start + block_size(bytes);
    const std::size_t whole_from = round_up(start, page_size_);
    const std::size_t whole_to = end - end % page_size_;
    // It only saves traffic, and a failure has been logged.
    if (whole_from < whole_to) {
      perdure_far_advise(region_.handle(), whole_from, whole_to - whole_from, PERDURE_FAR_DISCARD);
    }
    const std::lock_guard<std::mutex> lock(mutex_);
    if (const auto after = by_offset_.find(end); after != by_offset_.end()) {
      end += after->second;
      remove_free(after->first, after->second);
    }
    if (const auto after = by_offset_.lower_bound(start); after != by_offset_.begin()) {
      const auto [offset, size] = *std::prev(after);
      if (offset + size == start) {
        start = offset;
        remove_free(offset, size);
      }
    }
    add_free(start, end - start);
  }

  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    return this == &other;
  }

  void add_free(std::size_t offset, std::size_t size) {
    if (size == 0) return;
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  void remove_free(std::size_t offset, std::size_t size) noexcept {
    by_size_.erase({size, offset});
    by_offset_.erase(offset);
  }

  const FarRegion region_;
  const std::size_t page_size_;
  std::mutex mutex_;
  std::map<std::size_t, std::size_t> by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
};

}  // namespace v1
}  // namespace perdure
