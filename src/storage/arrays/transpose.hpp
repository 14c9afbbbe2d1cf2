#pragma once

#include "storage/format/box.hpp"

namespace perdure::arrays {

/// Copies `cells`, which are those of `part` in Fortran's order, to their places in `into`, which
/// has those of `whole` in C order. `part` is within `whole`, and has cells of 1, 2, 4, 8 or 16
/// bytes.
void transpose(const Box& part, ByteView cells, const Box& whole, MutableBytes into);

}  // namespace perdure::arrays
