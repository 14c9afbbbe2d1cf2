#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace heat {

struct Arguments {
  int size = 1024;
  std::int64_t steps = 1000;
  std::optional<std::int64_t> every;  ///< 0: never. Unset: when Perdure says that it is due.
  bool two_phase = false;
  std::string output;
  bool help = false;
};

extern const char* const usage;

/// Throws std::invalid_argument.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace heat
