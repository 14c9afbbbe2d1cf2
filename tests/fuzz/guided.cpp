// For libFuzzer. FUZZ_TARGET names the target.

#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const perdure::fuzz::Target target = perdure::fuzz::targets().at(name ? name : "");
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
