#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/file_system.hpp"
#include "storage/arrays/array_export.hpp"

namespace perdure::arrays {

/// A file that is written under a temporary name, and removed unless it is published.
class OutputFile {
 public:
  OutputFile(std::string path, ExportOptions options);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Comes first. Refuses a path that publish would.
  Status create();
  Status write(std::uint64_t offset, std::string_view bytes);
  /// Writes all of an array in C order, and shows `observe` what it writes.
  Status write_cells(std::uint64_t offset, const OutputArray& array,
                     const std::function<void(ByteView cells)>& observe = {});
  /// Syncs it, and gives it its name.
  Status publish();

  const std::string& path() const { return path_; }
  const std::string& temporary_path() const { return temporary_path_; }

 private:
  Error taken() const;

  std::string path_;
  std::string folder_;
  std::string temporary_path_;
  ExportOptions options_;
  std::unique_ptr<File> file_;
  Bytes cells_;
  std::uint64_t bytes_done_ = 0;
};

}  // namespace perdure::arrays
