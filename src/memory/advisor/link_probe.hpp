#pragma once

#include "memory/advisor/plan_file.hpp"

namespace perdure::advisor {

/// The link that `words` describe. With a pool, what they leave out is measured now, in under a
/// second: its load from the pool's counters, and its latency and bandwidth by reading from it.
Result<Link> find_link(const LinkWords& words);

}  // namespace perdure::advisor
