#pragma once

#include <span>
#include <string>

#include "kernels/floats.hpp"
#include "storage/fingerprint/grid.hpp"
#include "storage/format/region.hpp"

namespace perdure::analysis {

/// Elements in memory, at any alignment. Those with no type are single bytes.
struct Values {
  ElementType type = ElementType::opaque;
  const std::byte* bytes = nullptr;

  Values from(std::uint64_t index) const;
  /// Reads back to the same value.
  std::string text(std::uint64_t index) const;
};

/// Floats go with floats of any width, and so do complex numbers and integers.
bool are_comparable(ElementType a, ElementType b);

/// Sets a flag to 1 for each pair that doesn't agree, and to 0 for the others. The tolerance is for
/// floats and complex numbers alone.
Spread compare_values(Values a, Values b, const Tolerance& tolerance,
                      std::span<std::uint8_t> flags);

}  // namespace perdure::analysis
