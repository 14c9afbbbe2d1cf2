#pragma once

#include <string>

#include "analysis/events/sink.hpp"
#include "base/result.hpp"

namespace perdure {

/// Reads a Darshan log, or a Chrome or DFTracer trace, telling them apart by content. A folder's
/// DFTracer files are one run. What is cut off or skipped gets a warning. Memory grows with the
/// number of names, and not with that of events.
Status read_trace(const std::string& path, TraceSink& sink);

}  // namespace perdure
