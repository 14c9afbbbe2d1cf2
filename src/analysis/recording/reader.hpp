#pragma once

#include <string>

#include "analysis/events/sink.hpp"

namespace perdure {

/// Whether it is a folder that `perdure profile record` made, of any version.
bool is_recording(const std::string& path);

/// Reads what can be read, and warns of what is cut off, damaged or was never recorded. Refuses a
/// newer version. Times count from 1970. Its memory doesn't grow with the number of events.
///
/// Whether like calls come as one event or as several depends on their timing. A thread's number is
/// 0 for the process's first thread, and the others count up as they appear.
Status read_recording(const std::string& path, TraceSink& sink);

}  // namespace perdure
