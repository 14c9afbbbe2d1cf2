#pragma once

// Between a model's tensors and a file of arrays.

#include "checkpoint/client/session.hpp"
#include "storage/arrays/array_file.hpp"
#include "training/models/fetch.hpp"

namespace perdure::cli {

/// Into memory, which the regions own.
Result<std::vector<RegionData>> read_model_file(const std::string& path);

/// Returns how many tensors it wrote.
Result<std::size_t> write_model_file(const models::Fetched& model, const std::string& path,
                                     ArrayFormat format, bool replace);

}  // namespace perdure::cli
