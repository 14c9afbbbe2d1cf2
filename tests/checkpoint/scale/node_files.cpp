#include "node_files.hpp"

namespace perdure {
namespace {

class CountedFile final : public File {
 public:
  CountedFile(std::unique_ptr<File> inner, Work& work) : inner_(std::move(inner)), work_(work) {}

  Result<std::uint64_t> size() override { return use().size(); }
  Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) override {
    return use(into.size()).read_at(offset, into);
  }
  Status write_at(std::uint64_t offset, ByteView bytes) override {
    return use(bytes.size()).write_at(offset, bytes);
  }
  Status allocate(std::uint64_t size) override { return use().allocate(size); }
  Status truncate(std::uint64_t size) override { return use().truncate(size); }
  Status sync() override { return use().sync(); }
  Status close() override { return use().close(); }

 private:
  File& use(std::uint64_t bytes = 0) {
    ++work_[file_calls];
    work_[file_bytes] += bytes;
    return *inner_;
  }

  std::unique_ptr<File> inner_;
  Work& work_;
};

}  // namespace

FileSystem& NodeFiles::at(Path path) {
  ++work_[file_calls];
  SimulatedFileSystem& files = path.starts_with("/shared") ? shared_ : own_;
  files.take_calls();  // Their record would fill the memory.
  return files;
}

Result<std::unique_ptr<File>> NodeFiles::counted(Result<std::unique_ptr<File>> file) {
  PERDURE_TRY(file);
  return std::make_unique<CountedFile>(*std::move(file), work_);
}

Result<std::vector<DirectoryEntry>> NodeFiles::list(Path path) {
  auto entries = at(path).list(path);
  if (entries.ok()) work_[entries_listed] += entries->size();
  return entries;
}

}  // namespace perdure
