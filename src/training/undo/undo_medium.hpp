#pragma once

#include "training/rows/medium.hpp"
#include "training/undo/cells.hpp"

namespace perdure::tables {

/// For byte-addressable memory: rows are changed in place, once their old values are in a log. It
/// first rolls back a batch that was cut short. With an empty `wanted`, it must exist, or else the
/// making of one goes on.
Result<std::unique_ptr<Medium>> open_undo_medium(std::shared_ptr<Cells> cells,
                                                 const Layout& wanted);

}  // namespace perdure::tables
