#pragma once

// NumPy's zip archive of .npy files.

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/byte_source.hpp"
#include "storage/arrays/output_file.hpp"

namespace perdure::arrays {

Result<ArrayFile> read_npz(const std::shared_ptr<ByteSource>& source);
Status write_npz(OutputFile& file, std::span<const OutputArray> arrays);

}  // namespace perdure::arrays
