#pragma once

// An array whose cells lie one after another in a file.

#include <memory>
#include <string>

#include "storage/arrays/byte_source.hpp"

namespace perdure::arrays {

struct DenseLayout {
  std::uint64_t offset = 0;
  bool is_big_endian = false;
  bool is_fortran = false;
};

/// What a header of `source` describes, unless no region could be that.
Result<RegionInfo> checked_info(const ByteSource& source, std::string name, ElementType type,
                                Extents shape);

/// Refuses one that ends after its source does. `info` has passed checked_info.
Result<std::shared_ptr<Array>> dense_array(std::shared_ptr<ByteSource> source, RegionInfo info,
                                           const DenseLayout& layout);

/// Makes 1 of every byte that isn't 0.
void normalise_booleans(MutableBytes cells);

}  // namespace perdure::arrays
