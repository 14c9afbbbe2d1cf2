#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.hpp"
#include "base/clock.hpp"

namespace perdure::bench {

/// The size for which the targets are stated.
inline constexpr std::uint64_t target_size = gib;

/// What the user asked for. Paths are absolute.
struct Plan {
  std::uint64_t size = target_size;  ///< Of one checkpoint, over all ranks.
  int rounds = 3;
  bool quick = false;
  std::string folder;         ///< Where the persistent tier goes.
  std::string memory_folder;  ///< Where scratch goes.
  std::string peer;           ///< The prefix of an installed VeloC, or empty.
  Duration timeout{};         ///< The longest that a program may be silent.
};

}  // namespace perdure::bench
