#pragma once

#include "analysis/events/sink.hpp"
#include "analysis/traces/darshan_layout.hpp"

namespace perdure {

/// Gives the counters as totals, and DXT's segments as the timeline.
Status read_darshan_log(File& file, const DarshanHeader& header, TraceSink& sink);

}  // namespace perdure
