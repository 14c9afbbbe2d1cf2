#pragma once

// Datasets that only the library can read: chunked, compact, unwritten, or in need of conversion.

#include <memory>
#include <string>

#include "storage/arrays/byte_source.hpp"
#include "storage/arrays/hdf5/types.hpp"

namespace perdure::arrays::hdf5 {

/// Use it during a Turn.
class OpenFile {
 public:
  struct Dataset {
    std::string path;
    Id id;
    std::uint64_t stored_bytes = 0;
  };

  OpenFile(Id file, std::shared_ptr<ByteSource> source, ReadMeter meter)
      : file_(std::move(file)), source_(std::move(source)), meter_(std::move(meter)) {}
  ~OpenFile();

  hid_t id() const { return *file_; }
  const std::shared_ptr<ByteSource>& source() const { return source_; }
  const ReadMeter& meter() const { return meter_; }

  /// Valid until the next call: only one stays open, since each has a cache of chunks.
  Result<const Dataset*> open(const std::string& path, std::uint64_t cache_bytes);

 private:
  Id file_;
  std::shared_ptr<ByteSource> source_;
  ReadMeter meter_;
  Dataset current_;
};

struct Storage {
  std::string path;
  Extents shape;
  Extents chunk;                           ///< Empty unless it is chunked.
  std::uint64_t filtered_chunk_bytes = 0;  ///< What the library must decode at once, if anything.
};

/// `info` has the dataset's dimensions, and then the column's.
std::shared_ptr<Array> library_array(std::shared_ptr<OpenFile> file, Storage storage,
                                     RegionInfo info, Id memory_type);

}  // namespace perdure::arrays::hdf5
