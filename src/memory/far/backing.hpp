#pragma once

#include <memory>

#include "kernels/hash.hpp"
#include "memory/far/geometry.hpp"
#include "memory/far/mapping.hpp"
#include "memory/far/pages.hpp"
#include "storage/remote/memory.hpp"

namespace perdure::far {

struct Traffic {
  std::uint64_t round_trips = 0;
  std::uint64_t bytes = 0;
};

/// A region's pages in the pools, and the hash of each. A hash checks what comes back, and shows
/// whether a page has changed. Pages of zeros never travel. Threads use different pages at once.
class Backing {
 public:
  static Result<std::unique_ptr<Backing>> create(std::unique_ptr<remote::Memory> memory,
                                                 const Geometry& geometry);

  Status fetch(PageNumber first, MutableBytes into, Traffic& traffic);
  /// Writes those that have changed.
  Status store(PageNumber first, ByteView bytes, Traffic& traffic);

  bool is_zeros(PageNumber page) const { return marks()[page] == Hash{}; }
  void make_zeros(PageNumber page) {
    if (!is_zeros(page)) marks()[page] = {};
  }

 private:
  Backing(std::unique_ptr<remote::Memory> memory, const Geometry& geometry, Mapping marks);
  /// The hash, less that of zeros, so that a table that was never touched is right.
  Hash mark_of(ByteView page) const;
  Hash* marks() const { return reinterpret_cast<Hash*>(marks_.data()); }

  const std::unique_ptr<remote::Memory> memory_;
  const Geometry geometry_;
  const Mapping marks_;
  const Hash hash_of_zeros_;
};

}  // namespace perdure::far
