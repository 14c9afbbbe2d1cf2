#pragma once

#include <vector>

#include "base/bytes.hpp"

namespace perdure {

/// Returns the application's pages to the kernel as they are copied. They read as zeros afterwards.
/// A buffer that overlaps another is left alone, as are pages that a buffer has only a part of.
class GiveBack {
 public:
  explicit GiveBack(std::vector<ByteView> buffers);

  /// That buffer has been copied up to the end of `piece`.
  void release(std::size_t buffer, ByteView piece) const;

 private:
  std::vector<ByteView> buffers_;  ///< Empty ones in place of those that overlap.
};

}  // namespace perdure
