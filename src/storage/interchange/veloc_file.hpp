#pragma once

// A rank's file is a u64 count, that many pairs of an i32 id and a u64 size, and the payloads. It
// has no magic number, and may have stale bytes at its end.

#include <memory>
#include <string>
#include <vector>

#include "base/file_system.hpp"

namespace perdure {

struct VelocHeader {
  struct Region {
    std::int32_t id = 0;
    std::uint64_t size = 0;
  };

  std::vector<Region> regions;
  std::uint64_t payload_start = 0;  ///< Offsets in the file, here and below.
  std::uint64_t payload_end = 0;
};

/// One of VeloC's files, open for reading. Reads are thread-safe.
class VelocFile {
 public:
  /// Anything but a regular file, or a link to one, is `damaged`.
  static Result<VelocFile> open(FileSystem& files, std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  /// Fills `into`. A range past the end is `damaged`.
  Status read(std::uint64_t offset, MutableBytes into) const;
  /// The header at `start`, which is `damaged` unless it and its payloads fit before `end`.
  Result<VelocHeader> read_header(std::uint64_t start, std::uint64_t end) const;

 private:
  std::shared_ptr<File> file_;
  std::string path_;
  std::uint64_t size_ = 0;
};

}  // namespace perdure
