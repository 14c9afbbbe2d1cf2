#pragma once

#include "analysis/history/history.hpp"
#include "analysis/history/reopened.hpp"
#include "storage/fingerprint/print_file.hpp"

namespace perdure::analysis {

/// A part for each region of a shard's fingerprints. Each takes its data from the one of that name
/// in `with_data`, as far as that has the right hashes. Parts that have no fingerprints are added.
Result<std::vector<Part>> printed_parts(const std::shared_ptr<Reopened<ShardPrints>>& prints,
                                        std::uint32_t rank, std::vector<Part> with_data,
                                        const Typing& typing);

}  // namespace perdure::analysis
