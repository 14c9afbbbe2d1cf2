#include "support/watched_file_system.hpp"

namespace perdure {
namespace {

class WatchedFile final : public File {
 public:
  WatchedFile(WatchedFileSystem& files, std::unique_ptr<File> real, std::string path)
      : files_(files), real_(std::move(real)), path_(std::move(path)) {}

  Status write_at(std::uint64_t offset, ByteView bytes) override {
    PERDURE_TRY(files_.ask(FileCall::Kind::write, path_));
    return real_->write_at(offset, bytes);
  }

  Result<std::uint64_t> size() override { return real_->size(); }
  Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) override {
    return real_->read_at(offset, into);
  }
  Status allocate(std::uint64_t size) override { return real_->allocate(size); }
  Status truncate(std::uint64_t size) override { return real_->truncate(size); }
  Status sync() override { return {}; }
  Status close() override { return real_->close(); }

 private:
  WatchedFileSystem& files_;
  std::unique_ptr<File> real_;
  std::string path_;
};

}  // namespace

void WatchedFileSystem::watch(Watcher watcher) {
  const std::lock_guard lock(mutex_);
  watcher_ = std::move(watcher);
}

Status WatchedFileSystem::ask(FileCall::Kind kind, Path path) {
  std::unique_lock lock(mutex_);
  const Watcher watcher = watcher_;
  lock.unlock();
  const int error = watcher ? watcher(kind, path) : 0;
  return error == 0 ? Status{} : system_failure("write", path, error);
}

Result<std::unique_ptr<File>> WatchedFileSystem::create(Path path) {
  PERDURE_TRY(ask(FileCall::Kind::create, path));
  PERDURE_ASSIGN(auto file, real_.create(path));
  return std::make_unique<WatchedFile>(*this, std::move(file), path);
}

Status WatchedFileSystem::rename(Path from, Path to) {
  PERDURE_TRY(ask(FileCall::Kind::rename, to));
  return real_.rename(from, to);
}

}  // namespace perdure
