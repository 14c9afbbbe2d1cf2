#pragma once

#include <functional>
#include <string>

#include "base/draft_file.hpp"
#include "storage/arrays/array_export.hpp"

namespace perdure::arrays {

/// The file that arrays are exported to.
class OutputFile : public DraftFile {
 public:
  OutputFile(std::string path, ExportOptions options);

  /// Writes all of an array in C order, and shows `observe` what it writes.
  Status write_cells(std::uint64_t offset, const OutputArray& array,
                     const std::function<void(ByteView cells)>& observe = {});

 private:
  ExportOptions options_;
  Bytes cells_;
  std::uint64_t bytes_done_ = 0;
};

}  // namespace perdure::arrays
