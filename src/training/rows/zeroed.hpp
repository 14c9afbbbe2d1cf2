#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>

namespace perdure::tables {

/// An array that starts as zeros, and takes memory only where it is written. It is read at random,
/// so it gets huge pages.
template <class T>
std::shared_ptr<T[]> zeroed_array(std::size_t count) {
  const std::size_t size = count * sizeof(T);
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  ::madvise(memory, size, MADV_HUGEPAGE);
  // A data loader's workers are forks, for whose sake each page would else be copied when written.
  ::madvise(memory, size, MADV_DONTFORK);
  return {static_cast<T*>(memory), [size](T* start) { ::munmap(start, size); }};
}

}  // namespace perdure::tables
