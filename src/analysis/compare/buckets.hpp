#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "base/file_system.hpp"
#include "base/result.hpp"

namespace perdure::analysis {

/// Records, sorted into buckets that each fit in memory. If there are several, they wait in a
/// nameless file in TMPDIR.
class Buckets {
 public:
  explicit Buckets(std::size_t count) : buckets_(count) {}

  Status add(std::size_t bucket, ByteView record);
  /// All that bucket's records, in no order. It is then empty.
  Result<Bytes> take(std::size_t bucket);

 private:
  /// A block in the file starts with this for its bucket's block before it.
  struct Link {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;  ///< Of its records. 0 if there is no such block.
  };
  struct Bucket {
    Bytes waiting;
    Link last;
    std::uint64_t size = 0;
  };

  Status write_out(Bucket& bucket);
  Status read_back(std::uint64_t offset, MutableBytes into);

  std::vector<Bucket> buckets_;
  std::unique_ptr<File> file_;
  std::uint64_t file_size_ = 0;
};

}  // namespace perdure::analysis
