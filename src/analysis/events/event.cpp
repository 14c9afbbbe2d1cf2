#include "analysis/events/event.hpp"

#include <array>

namespace perdure {

std::string_view name_of(Layer layer) {
  constexpr std::array names{"posix", "stdio", "mpiio", "mpi", "perdure", "phase", "other"};
  return names.at(static_cast<std::size_t>(layer));
}

std::string_view name_of(Effect effect) {
  constexpr std::array names{"open", "close", "read", "write", "seek",
                             "stat", "sync",  "wait", "other"};
  return names.at(static_cast<std::size_t>(effect));
}

}  // namespace perdure
