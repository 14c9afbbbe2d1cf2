#include "arguments.hpp"

#include <charconv>
#include <limits>
#include <stdexcept>

namespace heat {
namespace {

template <class Integer>
Integer parse_number(const std::string& flag, const std::string& text, Integer least) {
  Integer number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end || number < least) {
    throw std::invalid_argument(flag + " takes a whole number from " + std::to_string(least) +
                                " to " + std::to_string(std::numeric_limits<Integer>::max()) +
                                ", not \"" + text + "\"");
  }
  return number;
}

}  // namespace

const char* const usage = R"(usage: mpirun perdure-heat [options]

Solves the heat equation on a square plate, and resumes from its newest checkpoint.
Perdure's settings come from the environment: PERDURE_PERSISTENT names the store.

  --size N       cells along each side (default: 1024)
  --steps N      the step to finish at (default: 1000)
  --every N      steps between checkpoints; 0 for none (default: follow PERDURE_INTERVAL)
  --two-phase    copy each checkpoint while the next step is computed
  --output FILE  write the final grid, row by row, as raw doubles
)";

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  for (int index = 1; index < argc; ++index) {
    const std::string flag = argv[index];
    const auto value = [&]() -> std::string {
      if (++index == argc) throw std::invalid_argument(flag + " needs a value");
      return argv[index];
    };
    if (flag == "--size") {
      arguments.size = parse_number<int>(flag, value(), 1);
    } else if (flag == "--steps") {
      arguments.steps = parse_number<std::int64_t>(flag, value(), 0);
    } else if (flag == "--every") {
      arguments.every = parse_number<std::int64_t>(flag, value(), 0);
    } else if (flag == "--output") {
      arguments.output = value();
    } else if (flag == "--two-phase") {
      arguments.two_phase = true;
    } else if (flag == "--help" || flag == "-h") {
      arguments.help = true;
    } else {
      throw std::invalid_argument("unknown option " + flag + "; try --help");
    }
  }
  return arguments;
}

}  // namespace heat
