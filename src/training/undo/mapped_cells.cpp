#include "training/undo/mapped_cells.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/posix_file.hpp"
#include "training/undo/pmem2.hpp"

namespace perdure::tables {
namespace {

Result<PersistentMapping> map_shared(int descriptor, std::uint64_t size, const std::string& path) {
  void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) return system_failure("map", path, errno);
  return PersistentMapping{
      {static_cast<std::byte*>(start), [size](std::byte* all) { ::munmap(all, size); }},
      [](void* to, const void* from, std::size_t count, unsigned) {
        return std::memcpy(to, from, count);
      },
      [](const void*, std::size_t) {},
      // A process that is killed has made all of its stores, in the order of its instructions.
      [] { std::atomic_signal_fence(std::memory_order_seq_cst); }};
}

class MappedCells final : public Cells {
 public:
  MappedCells(std::string path, Descriptor file, bool is_in_ram, std::shared_ptr<void> lock)
      : path_(std::move(path)),
        is_in_ram_(is_in_ram),
        lock_(std::move(lock)),
        file_(std::move(file)) {}

  Status map(std::uint64_t size) {
    if (size == 0) return {};
    PERDURE_ASSIGN(mapping_, is_in_ram_ ? map_shared(file_.get(), size, path_)
                                        : map_persistently(file_.get(), path_));
    size_ = size;
    return {};
  }

  Level level() const override { return is_in_ram_ ? Level::staged : Level::local; }
  std::uint64_t size() const override { return size_; }

  Status grow_to(std::uint64_t size) override {
    if (size <= size_) return {};
    size = round_up(size, 2 * mib);
    PERDURE_TRY(check_file_size_limit(size, path_));
    // A page that finds no room later would kill the process.
    int cause = EINTR;
    while (cause == EINTR) cause = ::posix_fallocate(file_.get(), 0, static_cast<off_t>(size));
    Status grown = cause == 0 ? Status{} : system_failure("write", path_, cause);
    if (grown.ok() && ::fsync(file_.get()) != 0) grown = system_failure("sync", path_, errno);
    if (grown.ok() && size_ == 0) grown = real_file_system().sync_directory(parent_of(path_));
    if (grown.ok()) grown = map(size);
    if (!grown.ok() && ::ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) {
      grown.also(system_failure("truncate", path_, errno));
    }
    return grown;
  }

  void read(std::uint64_t offset, MutableBytes into) const override {
    std::copy_n(at(offset), into.size(), into.begin());
  }
  void prefetch(std::uint64_t offset, std::uint64_t size) const override {
    prefetch_lines(at(offset), size);
  }
  void write(std::uint64_t offset, ByteView bytes) override {
    if (bytes.empty()) return;
    mapping_.copy(at(offset), bytes.data(), bytes.size(), PersistentMapping::no_drain);
  }
  void write_word(std::uint64_t offset, std::uint64_t word) override {
    std::atomic_ref(*reinterpret_cast<std::uint64_t*>(at(offset))).store(word);
    mapping_.flush(at(offset), sizeof word);
  }
  void fence() override { mapping_.drain(); }

 private:
  std::byte* at(std::uint64_t offset) const { return mapping_.start.get() + offset; }

  const std::string path_;
  const bool is_in_ram_;
  const std::shared_ptr<void> lock_;
  const Descriptor file_;
  PersistentMapping mapping_;
  std::uint64_t size_ = 0;
};

}  // namespace

Result<std::unique_ptr<Cells>> map_cells(const std::string& path, std::shared_ptr<void> lock) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat facts {};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0) return system_failure("open", path, errno);
  if (!S_ISREG(facts.st_mode))
    return Error{ErrorKind::invalid_argument, "it is no plain file", path};
  PERDURE_ASSIGN(const VolumeFacts volume, real_file_system().volume(path));
  auto cells =
      std::make_unique<MappedCells>(path, std::move(file), volume.in_memory, std::move(lock));
  PERDURE_TRY(cells->map(static_cast<std::uint64_t>(facts.st_size)));
  return cells;
}

}  // namespace perdure::tables
