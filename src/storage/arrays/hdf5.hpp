#pragma once

// HDF5, through a plug-in that is loaded at the first use.

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/byte_source.hpp"
#include "storage/arrays/output_file.hpp"

namespace perdure::arrays {

/// Also looks after a user block.
Result<bool> has_hdf5_signature(ByteSource& source);

/// `source` is a whole file.
Result<ArrayFile> read_hdf5(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter);
Status write_hdf5(OutputFile& file, std::span<const OutputArray> arrays);

}  // namespace perdure::arrays
