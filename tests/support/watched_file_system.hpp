#pragma once

#include <functional>
#include <mutex>

#include "base/file_system.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {

/// The real file system without its syncs. It tells a watcher of each create, write and rename
/// beforehand, on the caller's thread; the watcher may hold that up, or return an errno to fail it.
class WatchedFileSystem final : public FileSystem {
 public:
  using Watcher = std::function<int(FileCall::Kind kind, const std::string& path)>;
  using Path = const std::string&;

  void watch(Watcher watcher);
  Status ask(FileCall::Kind kind, Path path);

  Result<std::unique_ptr<File>> create(Path path) override;
  Status rename(Path from, Path to) override;

  Result<std::unique_ptr<File>> open(Path path) override { return real_.open(path); }
  Result<std::uint64_t> append(Path path, std::string_view text) override {
    return real_.append(path, text);
  }
  Result<bool> exists(Path path) override { return real_.exists(path); }
  Status link(Path from, Path to) override { return real_.link(from, to); }
  Status remove_file(Path path) override { return real_.remove_file(path); }
  Status make_directory(Path path) override { return real_.make_directory(path); }
  Status remove_directory(Path path) override { return real_.remove_directory(path); }
  Status sync_directory(Path /*path*/) override { return {}; }
  Result<std::vector<DirectoryEntry>> list(Path path) override { return real_.list(path); }
  Result<VolumeFacts> volume(Path path) override { return real_.volume(path); }

 private:
  FileSystem& real_ = real_file_system();
  std::mutex mutex_;
  Watcher watcher_;
};

}  // namespace perdure
