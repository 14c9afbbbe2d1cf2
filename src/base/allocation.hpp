#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "base/bytes.hpp"

namespace perdure {

/// Memory that is about to be filled and handed to the application. It is aligned for any vector
/// instruction, and a large array gets huge pages, which are several times quicker to fault in.
inline std::shared_ptr<std::byte> allocate_array(std::uint64_t size) {
  constexpr std::uint64_t huge_page = 2 * mib;
  void* memory = nullptr;
  if (::posix_memalign(&memory, size >= huge_page ? huge_page : 64, size + (size == 0 ? 1 : 0)) !=
      0) {
    throw std::bad_alloc();
  }
  if (size >= huge_page) ::madvise(memory, round_down(size, huge_page), MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace perdure
