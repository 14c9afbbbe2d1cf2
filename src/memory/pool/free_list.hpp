#pragma once

#include <map>

#include "storage/remote/extents.hpp"

namespace perdure::pool {

using remote::Extent;

/// Extents that don't overlap, with neighbours joined.
class FreeList {
 public:
  void add(Extent extent);
  std::uint64_t size() const { return size_; }

  /// Exactly `size`, which it must have: the first extent that is large enough, or else as many of
  /// the lowest as it takes. So room is never lost to fragmentation.
  std::vector<Extent> take(std::uint64_t size);
  /// Up to `most` from one end. It must not be empty.
  Extent take_lowest(std::uint64_t most);
  Extent take_highest(std::uint64_t most);

 private:
  using Sizes = std::map<std::uint64_t, std::uint64_t>;
  Extent take_from(Sizes::iterator where, std::uint64_t most);

  Sizes sizes_;  ///< By offset.
  std::uint64_t size_ = 0;
};

}  // namespace perdure::pool
