#pragma once

// NumPy's file of one array.

#include <string>

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/byte_source.hpp"

namespace perdure::arrays {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Adds the array in `source` to `file`, or refuses a pickled one.
Status add_npy(ArrayFile& file, const std::shared_ptr<ByteSource>& source, std::string name,
               Attributes attributes = {});

/// All that precedes little-endian cells in C order. NumPy has that `type`.
std::string npy_header(ElementType type, const Extents& shape);

}  // namespace perdure::arrays
