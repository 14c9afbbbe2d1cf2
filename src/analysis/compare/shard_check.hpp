#pragma once

// Compares a running job with a reference run. Each rank examines its own shard, with no word to
// the others, and what they found is put together later.

#include <span>

#include "analysis/compare/findings.hpp"
#include "analysis/history/history.hpp"

namespace perdure::analysis {

/// `own` is of a write on `ranks` ranks, and `reference` the same version of the other run, on any
/// number. Returns a few dozen bytes for each region.
Result<Bytes> examine_shard(const ShardParts& own, std::uint32_t ranks, Snapshot reference,
                            const Tolerance& tolerance);

/// From what every rank's examine_shard gave, in their order. Only verdicts and ranks are set.
Result<VersionFindings> conclude_shards(std::span<const Bytes> examined, Snapshot reference,
                                        const Tolerance& tolerance);

}  // namespace perdure::analysis
