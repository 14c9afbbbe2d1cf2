#include "analysis/compare/findings.hpp"

#include <array>

namespace perdure::analysis {

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"same", "undecided", "different"};
  return names.at(static_cast<std::size_t>(verdict));
}

}  // namespace perdure::analysis
