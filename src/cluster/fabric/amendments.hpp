#pragma once

// Changes to records that need no hardware. Each adds to an edit.

#include "cluster/fabric/planner.hpp"

namespace perdure::fabric {

void end_reservation(const State& state, Edit& edit, const Reservation& reservation);

/// A block that is in no system is drained at once.
Answer<> begin_drain(const State& state, Edit& edit, const Block& block, const Drain& drain);
/// Of a block that is in the edit.
void finish_drain(Edit& edit, Block& block);
/// Ends a drain, or its effect.
Answer<> return_to_service(const State& state, Edit& edit, const Block& block,
                           std::string note = "");

/// Makes a system that was found the owner's. Nothing is known of what runs on it.
Answer<> import_system(const State& state, Edit& edit, const System& system,
                       const std::string& owner);

/// Sets whole blocks of an enclosure's memory aside.
Answer<> make_chunk(const State& state, Edit& edit, const Chunk& chunk, std::uint64_t bytes,
                    const Quota& quota);
Answer<> remove_chunk(const State& state, Edit& edit, const Chunk& chunk);

/// For a start with other drivers than before. Fails if a system would be forgotten.
Result<Edit> forget_other_fabrics(const State& state, const Names& fabrics);

}  // namespace perdure::fabric
