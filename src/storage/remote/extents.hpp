#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace perdure::remote {

/// A range of what a pool lends.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
  bool operator==(const Extent&) const = default;
};

/// Extents that are laid end to end, to make one range.
class ExtentChain {
 public:
  void append(const Extent& extent) {
    const std::uint64_t end = size() + extent.size;
    if (!extents_.empty() && extents_.back().end() == extent.offset) {
      extents_.back().size += extent.size;
      ends_.back() = end;
    } else {
      extents_.push_back(extent);
      ends_.push_back(end);
    }
  }

  std::uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  const std::vector<Extent>& extents() const { return extents_; }

  /// Where the byte `at` lies, with as many of the `most` from there on as follow it.
  Extent locate(std::uint64_t at, std::uint64_t most) const {
    const auto end = std::upper_bound(ends_.begin(), ends_.end(), at);
    const Extent& extent = extents_.at(static_cast<std::size_t>(end - ends_.begin()));
    const std::uint64_t left = *end - at;
    return {extent.end() - left, std::min(left, most)};
  }

 private:
  std::vector<Extent> extents_;
  std::vector<std::uint64_t> ends_;
};

}  // namespace perdure::remote
