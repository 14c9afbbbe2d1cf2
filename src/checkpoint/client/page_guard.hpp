#pragma once

#include <cstdint>
#include <vector>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace perdure {

/// Addresses from `start` up to `end`, both on page boundaries.
struct PageRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - start; }
};

/// Has the kernel note which pages of this process are written, through asynchronous userfaultfd
/// write protection. The kernel resolves each fault itself, so there is no handler and no signal.
class PageGuard {
 public:
  /// Fails if the kernel can't, or won't.
  static Result<PageGuard> open();
  static std::uint64_t page_size();

  /// Starts noting writes. Refuses memory that can change without a write through these addresses,
  /// which is all that isn't private and anonymous, and memory that another userfaultfd has.
  Status watch(PageRange range);
  /// The pages of a watched range that may have changed since it was watched or last asked about,
  /// in order. Fails if any of it has been mapped anew, after which it must be watched again.
  Result<std::vector<PageRange>> take_written(PageRange range);
  /// Accepts a range that has been unmapped since.
  void release(PageRange range);

 private:
  PageGuard(Descriptor faults, Descriptor page_map)
      : faults_(std::move(faults)), page_map_(std::move(page_map)) {}

  int claim(PageRange range);
  Status protect(PageRange range);
  Result<std::vector<PageRange>> find_written(PageRange range);

  Descriptor faults_;
  Descriptor page_map_;
};

}  // namespace perdure
