#pragma once

// The three ways to hold data, behind one interface, so that each workload is written once.

#include <cstddef>
#include <optional>
#include <perdure/far.hpp>
#include <span>
#include <string>
#include <vector>

#include "block_cache.hpp"

namespace workloads {

struct Shape {
  std::size_t rows;
  std::size_t row_bytes;
};

struct Placement {
  double local_share;
  std::size_t block_bytes;
};

/// Rows that start as zeros.
class Region {
 public:
  /// Local.
  explicit Region(Shape shape);
  /// As objects, each of as many whole rows as fit into a block.
  Region(Shape shape, Placement placement, const perdure::Pool& pool, const std::string& prefix);
  /// As pages.
  Region(Shape shape, Placement placement, const std::string& url, const std::string& name);

  /// Only objects need to be told of a change, and only their rows move.
  std::byte* row(std::size_t index, bool will_change) {
    if (!blocks_) return plain_ + index * row_bytes_;
    return blocks_->get(index / block_rows_, will_change) + index % block_rows_ * row_bytes_;
  }

  Traffic traffic() const;

 private:
  std::size_t row_bytes_;
  std::size_t block_rows_ = 1;
  std::byte* plain_ = nullptr;
  std::vector<std::byte> local_;
  std::optional<perdure::FarRegion> pages_;
  std::optional<BlockCache> blocks_;
};

/// Rows of `width` elements. A row lasts until the next is taken from the same table.
template <class T>
class Table {
 public:
  Table(Region& region, std::size_t width) : region_(&region), width_(width) {}

  std::span<const T> read(std::size_t row) const { return take(row, false); }
  std::span<T> write(std::size_t row) const { return take(row, true); }

 private:
  std::span<T> take(std::size_t row, bool will_change) const {
    return {reinterpret_cast<T*>(region_->row(row, will_change)), width_};
  }

  Region* region_;
  std::size_t width_;
};

}  // namespace workloads
