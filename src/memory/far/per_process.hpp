#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

#include "base/keep_until_exit.hpp"

namespace perdure::far {

/// This process's one T, which outlives the destructors at exit. The child of a fork gets a new
/// one, since a thread that it lacks may have been using its parent's.
template <class T>
T& per_process() {
  struct Owned {
    const pid_t process = ::getpid();
    T value;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* known = current.load();
  if (known != nullptr && known->process == ::getpid()) return known->value;
  auto fresh = std::make_unique<Owned>();
  if (!current.compare_exchange_strong(known, fresh.get())) return known->value;
  keep_until_exit(fresh.get());
  return fresh.release()->value;
}

}  // namespace perdure::far
