#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "base/file_system.hpp"

namespace perdure {

/// The real file system without its syncs, which counts what is read from packs.
class ReadCounter final : public FileSystem {
 public:
  using Path = const std::string&;

  /// By the name of each pack that was opened, the bytes read. Ask only once nothing reads.
  std::map<std::string, std::uint64_t> bytes() const { return {bytes_.begin(), bytes_.end()}; }

  Result<std::unique_ptr<File>> open(Path path) override {
    PERDURE_ASSIGN(auto file, real_.open(path));
    if (!path.ends_with(".pack")) return file;
    const std::lock_guard lock(mutex_);
    return std::make_unique<Counted>(std::move(file), bytes_[path.substr(path.rfind('/') + 1)]);
  }

  Result<std::unique_ptr<File>> create(Path path) override { return real_.create(path); }
  Result<std::uint64_t> append(Path path, std::string_view text) override {
    return real_.append(path, text);
  }
  Result<bool> exists(Path path) override { return real_.exists(path); }
  Status rename(Path from, Path to) override { return real_.rename(from, to); }
  Status link(Path from, Path to) override { return real_.link(from, to); }
  Status remove_file(Path path) override { return real_.remove_file(path); }
  Status make_directory(Path path) override { return real_.make_directory(path); }
  Status remove_directory(Path path) override { return real_.remove_directory(path); }
  Status sync_directory(Path /*path*/) override { return {}; }
  Result<std::vector<DirectoryEntry>> list(Path path) override { return real_.list(path); }
  Result<VolumeFacts> volume(Path path) override { return real_.volume(path); }

 private:
  class Counted final : public File {
   public:
    Counted(std::unique_ptr<File> file, std::atomic<std::uint64_t>& bytes)
        : file_(std::move(file)), bytes_(bytes) {}

    Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) override {
      bytes_ += into.size();
      return file_->read_at(offset, into);
    }
    Result<std::uint64_t> size() override { return file_->size(); }
    Status write_at(std::uint64_t offset, ByteView bytes) override {
      return file_->write_at(offset, bytes);
    }
    Status allocate(std::uint64_t size) override { return file_->allocate(size); }
    Status truncate(std::uint64_t size) override { return file_->truncate(size); }
    Status sync() override { return file_->sync(); }
    Status close() override { return file_->close(); }

   private:
    std::unique_ptr<File> file_;
    std::atomic<std::uint64_t>& bytes_;
  };

  FileSystem& real_ = real_file_system();
  std::mutex mutex_;
  std::map<std::string, std::atomic<std::uint64_t>> bytes_;
};

}  // namespace perdure
