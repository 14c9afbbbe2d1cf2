#pragma once

// LLNL's UMap, paging from the same pool through the same client.

#include <string>

#include "paged_data.hpp"
#include "plan.hpp"

namespace perdure::bench {

/// Whether the loader finds libumap.so.
bool has_umap();

using Measure = std::function<Result<std::vector<double>>(const PagedData&)>;

/// Gives `measure` numbered words, of which a quarter can be local. UMap takes its settings once,
/// so this happens in a fork, and the caller must have no other thread.
Result<std::vector<double>> measure_umap(const Plan& plan, const std::string& url,
                                         std::uint64_t size, std::uint64_t page_size,
                                         const Measure& measure);

}  // namespace perdure::bench
