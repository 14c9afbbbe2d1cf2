#include "memory/far/mapping.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace perdure::far {
namespace {

/// A fork leaves holes in place of the mappings. The child's next allocations would fill them, and
/// a pointer into a region would then show their bytes, or zeros. So it keeps them reserved.
class ForkFences {
 public:
  /// Never destroyed, since regions may be closed during exit.
  static ForkFences& all() {
    static auto* const fences = new ForkFences;
    return *fences;
  }

  void add(void* start, std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    sizes_[start] = size;
  }
  void remove(void* start) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(start);
  }

 private:
  ForkFences() {
    ::pthread_atfork([] { all().mutex_.lock(); }, [] { all().mutex_.unlock(); },
                     [] { all().raise_in_child(); });
  }

  void raise_in_child() {
    for (const auto& [start, size] : sizes_) {
      ::syscall(SYS_mmap, start, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0L);
    }
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::map<void*, std::uint64_t> sizes_;
};

}  // namespace

std::uint64_t system_page_size() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

Result<Mapping> Mapping::aligned(std::uint64_t size, std::uint64_t alignment) {
  Mapping mapping;
  mapping.size_ = round_up(size, system_page_size());
  mapping.whole_size_ = mapping.size_ + alignment;
  // After mlockall, memory that is accessible from the start would be filled at once.
  void* const whole = ::mmap(nullptr, mapping.whole_size_, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (whole == MAP_FAILED) return system_failure("map", format_size(size), errno);
  mapping.whole_ = whole;
  ForkFences::all().add(whole, mapping.whole_size_);
  const auto address = reinterpret_cast<std::uintptr_t>(whole);
  mapping.data_ = static_cast<std::byte*>(whole) + (round_up(address, alignment) - address);
  ::syscall(SYS_munlock, whole, mapping.whole_size_);
  if (::madvise(whole, mapping.whole_size_, MADV_DONTFORK) != 0 ||
      ::mprotect(mapping.data_, mapping.size_, PROT_READ | PROT_WRITE) != 0) {
    return system_failure("map", format_size(size), errno);
  }
  return mapping;
}

Result<Mapping> Mapping::ordinary(std::uint64_t size) { return aligned(size, system_page_size()); }

Result<Mapping> Mapping::for_pages(std::uint64_t size, std::uint64_t page_size) {
  // A huge page stands for one page of 8-byte entries.
  const std::uint64_t huge_page = system_page_size() / 8 * system_page_size();
  const bool is_huge = page_size >= huge_page;
  PERDURE_ASSIGN(Mapping mapping, aligned(size, is_huge ? huge_page : system_page_size()));
  ::madvise(mapping.data_, mapping.size_, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return mapping;
}

Mapping::~Mapping() {
  if (whole_ == nullptr) return;
  ForkFences::all().remove(whole_);
  ::munmap(whole_, whole_size_);
}

std::uint64_t Mapping::resident_pages(std::uint64_t page_size) const {
  constexpr std::uint64_t step = 64 * mib;
  const std::uint64_t small = system_page_size();
  std::vector<unsigned char> flags(step / small);
  std::uint64_t count = 0;
  std::uint64_t counted_to = 0;
  for (std::uint64_t start = 0; start < size_; start += step) {
    const std::uint64_t length = std::min(step, size_ - start);
    if (::mincore(data_ + start, length, flags.data()) != 0) continue;
    for (std::uint64_t at = start; at < start + length; at += small) {
      if (at < counted_to || (flags[(at - start) / small] & 1U) == 0) continue;
      ++count;
      counted_to = round_down(at, page_size) + page_size;
    }
  }
  return count;
}

}  // namespace perdure::far
