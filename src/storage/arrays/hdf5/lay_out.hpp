#pragma once

#include <span>

#include "storage/arrays/export_plan.hpp"

namespace perdure::arrays::hdf5 {

/// See Hdf5Plugin::lay_out. The datasets are contiguous.
Result<std::vector<std::uint64_t>> lay_out_file(const std::string& path,
                                                std::span<const OutputArray> arrays);

}  // namespace perdure::arrays::hdf5
