#pragma once

#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

#include "checkpoint/client/session.hpp"

namespace perdure::drop_in {

/// The absolute form of a path given to Route_file, which must be able to name a file.
Result<std::string> resolve_original(const std::string& path);

/// The local stand-in for one of the application's files. It has the same base name, in a folder
/// of its own that the destructor deletes.
class RoutedFile {
 public:
  /// `original` comes from resolve_original. The file itself is not created.
  static Result<std::shared_ptr<const RoutedFile>> make(Session& session, std::string original);

  RoutedFile(std::string original, const std::string& folder);
  ~RoutedFile();
  RoutedFile(const RoutedFile&) = delete;
  RoutedFile& operator=(const RoutedFile&) = delete;

  const std::string& original() const { return original_; }
  const std::string& path() const { return path_; }

 private:
  std::string original_;
  std::string path_;
  pid_t maker_ = getpid();
};

using RoutedFiles = std::vector<std::shared_ptr<const RoutedFile>>;

/// Null if `original` isn't among them.
const RoutedFile* find_routed(const RoutedFiles& files, const std::string& original);

/// Adds the files to the checkpoint that `session` is writing.
Status store_files(Session& session, const RoutedFiles& files);

/// The stored file that stands for `original`: the one that had that path, else the only one that
/// had that base name, else the shard's only file.
Result<const StoredRegion*> find_stored_file(const Manifest& manifest, const std::string& original);

}  // namespace perdure::drop_in
