#pragma once

#include "base/bytes.hpp"
#include "memory/classes/topology.hpp"

namespace perdure::classes {

struct Residence {
  std::uint64_t resident_bytes = 0;  ///< Of the pages that have been written and not swapped out.
  std::uint64_t placed_bytes = 0;    ///< Of those, the ones on the nodes asked about.
};

/// The kernel's placing of pages, which tests replace. Ranges are whole pages. Thread-safe.
class Pages {
 public:
  virtual ~Pages() = default;

  /// New pages will come from `nodes` or, unless `strict`, from others once those are full. Those
  /// that are there already are moved, as far as they can be.
  virtual Status place(MutableBytes range, const Numbers& nodes, bool strict) = 0;
  virtual Result<Residence> find(MutableBytes range, const Numbers& nodes) = 0;
};

Pages& real_pages();

std::size_t system_page_size();

}  // namespace perdure::classes
