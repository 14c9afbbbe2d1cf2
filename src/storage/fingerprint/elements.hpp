#pragma once

// Reads elements of any type, from bytes at any alignment, in a form that loses nothing.

#include <cstdint>

#include "storage/format/region.hpp"

namespace perdure {

/// How many floats an element is made of: 0, 1 or 2.
std::size_t floats_in(ElementType type);

/// `count` floats of elements of that type. They lie in `buffer`, unless they are aligned doubles.
const double* as_doubles(ElementType type, const std::byte* floats, std::size_t count,
                         double* buffer);

__extension__ using WideInteger = __int128;

/// Element number `index` of integers, or of booleans, which give 0 or 1.
WideInteger integer_at(ElementType type, const std::byte* elements, std::size_t index);

}  // namespace perdure
