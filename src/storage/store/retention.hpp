#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/format/names.hpp"

namespace perdure {

/// What retention needs to know about one write on one tier.
struct WriteFacts {
  WriteId write;
  bool complete = false;   ///< Every shard reached this tier, and those seen from here are there.
  bool uncertain = false;  ///< Not known to be complete, but other nodes may have the rest.
  bool pinned = false;
  bool marked = false;       ///< An earlier deletion didn't finish.
  bool in_use = false;       ///< Held by a reader or a live writer, or still being flushed.
  bool passed_over = false;  ///< Restarts don't take it, so it is no substitute for another.
};

/// The writes to delete from a tier, given all of a series' writes there, oldest first.
///
/// `anchor` is known to be complete and safe on this tier. It stays, and so does everything
/// written after it. Of the rest, the newest complete versions stay until there are `keep`, the
/// anchor included; 0 keeps all. Incomplete writes go, and so do those that a later write of the
/// same version replaced. A write that is uncertain or passed over stays as long as a complete one
/// would, without counting. Writes that are pinned or in use always stay.
std::vector<WriteId> plan_retention(std::span<const WriteFacts> writes, const WriteId& anchor,
                                    std::uint32_t keep);

}  // namespace perdure
