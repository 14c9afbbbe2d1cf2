#pragma once

#include <atomic>
#include <new>

namespace perdure {

/// Leaves an object alive for good, where leak checkers can still see it.
inline void keep_until_exit(const void* object) {
  struct Kept {
    const void* object;
    const Kept* next;
  };
  static std::atomic<const Kept*> all = nullptr;
  auto* kept = new (std::nothrow) Kept{object, nullptr};
  if (kept != nullptr) kept->next = all.exchange(kept);
}

}  // namespace perdure
