#pragma once

// Dense weights are named arrays, which all else handles as one string of bytes.

#include <atomic>
#include <set>

#include "device/driver.hpp"
#include "storage/format/region.hpp"

namespace perdure::tables {

class DenseWriter {
 public:
  /// `bytes` may be on a device, and their copy then comes after `stream`.
  Status add(const RegionInfo& info, const std::byte* bytes, device::Stream stream = {});
  /// Null if nothing was added. It is empty afterwards.
  std::shared_ptr<const Bytes> take();
  void clear() {
    names_.clear();
    bytes_.clear();
  }

 private:
  /// The memory of an earlier batch's, since fresh pages cost more than the copy.
  struct Spare {
    ~Spare() { delete bytes.load(); }
    std::atomic<Bytes*> bytes = nullptr;
  };

  std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
  std::set<std::string> names_;
  Bytes bytes_;
  std::size_t last_size_ = 0;
};

struct DenseArray {
  RegionInfo info;
  ByteView bytes;
};

/// They point into `dense`, which may be null.
Result<std::vector<DenseArray>> parse_dense(const std::shared_ptr<const Bytes>& dense);

}  // namespace perdure::tables
