#pragma once

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/hdf5/library_array.hpp"

namespace perdure::arrays::hdf5 {

/// Adds the arrays that the dataset at `path` makes, and checks that its storage can hold them.
Status add_dataset(ArrayFile& found, const std::shared_ptr<OpenFile>& file, hid_t dataset,
                   const std::string& path);

}  // namespace perdure::arrays::hdf5
