#pragma once

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/byte_source.hpp"

namespace perdure::arrays::hdf5 {

/// Finds every dataset, under every path that stays in the file and passes no group twice.
Result<ArrayFile> walk_file(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter);

}  // namespace perdure::arrays::hdf5
