#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace perdure {

/// Calls `function` under `ulimit -f`. A write past that kills the test.
template <class Function>
auto with_file_size_limit(std::uint64_t bytes, Function function) {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit lower{bytes, before.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &lower);
  auto result = function();
  ::setrlimit(RLIMIT_FSIZE, &before);
  return result;
}

}  // namespace perdure
