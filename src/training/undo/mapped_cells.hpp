#pragma once

#include "training/undo/cells.hpp"

namespace perdure::tables {

/// A file in persistent memory, through libpmem2, or in shared memory. It must exist. `lock` is
/// kept while it is mapped.
Result<std::unique_ptr<Cells>> map_cells(const std::string& path, std::shared_ptr<void> lock);

}  // namespace perdure::tables
