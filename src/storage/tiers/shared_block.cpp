#include "storage/tiers/shared_block.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/posix_file.hpp"

namespace perdure {

SharedBlock::View<void> SharedBlock::refresh(IfAbsent if_absent) {
  const std::lock_guard lock(mutex_);
  if (!path_.empty()) {
    struct stat status {};
    const bool exists = ::lstat(path_.c_str(), &status) == 0;
    if (exists ? !current_.is_shared || status.st_ino != inode_ : if_absent == IfAbsent::create) {
      map_file(if_absent);
    }
  }
  if (!current_.state) current_.state = std::make_shared<std::uint64_t[]>(size_ / 8 + 1);
  return current_;
}

void SharedBlock::map_file(IfAbsent if_absent) {
  const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (if_absent == IfAbsent::create ? O_CREAT : 0);
  const Descriptor file(::open(path_.c_str(), flags, 0600));
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) return;
  if (!S_ISREG(status.st_mode) || status.st_uid != ::geteuid()) return;
  if (!check_file_size_limit(size_, path_).ok()) return;
  // Everyone allocates, since its maker may not have got that far, and a full tmpfs raises SIGBUS.
  if (::fallocate(file.get(), 0, 0, static_cast<off_t>(size_)) != 0) return;
  void* memory = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return;
  current_ = {{memory, [size = size_](void* mapped) { ::munmap(mapped, size); }}, true};
  inode_ = status.st_ino;
}

}  // namespace perdure
