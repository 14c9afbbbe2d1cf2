#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/file_system.hpp"

namespace perdure {

/// A user's file, which is written under a temporary name, and removed unless it is published.
class DraftFile {
 public:
  DraftFile(std::string path, bool may_replace);
  ~DraftFile();
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  /// Comes first. Refuses a path that publish would.
  Status create();
  Status write(std::uint64_t offset, ByteView bytes) { return file_->write_at(offset, bytes); }
  Status write(std::uint64_t offset, std::string_view text) {
    return write(offset, bytes_of(text));
  }
  /// Syncs it, and gives it its name.
  Status publish();

  const std::string& path() const { return path_; }
  const std::string& temporary_path() const { return temporary_path_; }

 private:
  Error taken() const;

  std::string path_;
  std::string folder_;
  std::string temporary_path_;
  bool may_replace_;
  std::unique_ptr<File> file_;
};

}  // namespace perdure
