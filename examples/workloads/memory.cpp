#include "memory.hpp"

#include <unistd.h>

#include <algorithm>

namespace workloads {
namespace {

/// That of a far region, so that objects and pages have the same memory to work with.
constexpr std::size_t least_cached_blocks = 16;

}  // namespace

Region::Region(Shape shape) : row_bytes_(shape.row_bytes), local_(shape.rows * shape.row_bytes) {
  plain_ = local_.data();
}

Region::Region(Shape shape, Placement placement, const perdure::Pool& pool,
               const std::string& prefix)
    : row_bytes_(shape.row_bytes),
      block_rows_(std::max<std::size_t>(1, placement.block_bytes / shape.row_bytes)) {
  const std::size_t blocks = (shape.rows + block_rows_ - 1) / block_rows_;
  const auto cached = static_cast<std::size_t>(placement.local_share * static_cast<double>(blocks));
  blocks_.emplace(pool, prefix, blocks, block_rows_ * row_bytes_,
                  std::max(cached, least_cached_blocks));
}

Region::Region(Shape shape, Placement placement, const std::string& url, const std::string& name)
    : row_bytes_(shape.row_bytes) {
  perdure::FarOptions options;
  options.url = url;
  options.local_share = placement.local_share;
  options.page_size = std::max<std::size_t>(placement.block_bytes, getpagesize());
  pages_.emplace(name, shape.rows * shape.row_bytes, options);
  plain_ = static_cast<std::byte*>(pages_->data());
}

Traffic Region::traffic() const {
  if (blocks_) return blocks_->traffic();
  if (!pages_) return {};
  const perdure::FarStatistics counts = pages_->statistics();
  return {counts.reads + counts.writes, counts.bytes_read + counts.bytes_written};
}

}  // namespace workloads
