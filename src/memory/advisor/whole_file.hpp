#pragma once

#include <string>

#include "base/file_system.hpp"

namespace perdure::advisor {

/// For files that may outgrow read_small_file. Of one above `most` bytes, it gives the last.
inline Result<std::string> read_whole_file(const std::string& path, std::uint64_t most = gib) {
  PERDURE_ASSIGN(const auto file, real_file_system().open(path));
  PERDURE_ASSIGN(const std::uint64_t size, file->size());
  std::string text(std::min(size, most), '\0');
  PERDURE_ASSIGN(const std::size_t count,
                 file->read_at(size - text.size(), std::as_writable_bytes(std::span(text))));
  text.resize(count);
  return text;
}

}  // namespace perdure::advisor
