#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace perdure {

/// A number for each chunk of a region, which is replaced whenever the chunk may have changed. Two
/// lists that have the same number at the same place stand for the same bytes there.
using Stamps = std::vector<std::uint64_t>;

/// One that this process has never used.
inline std::uint64_t new_stamp() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace perdure
