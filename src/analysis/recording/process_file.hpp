#pragma once

#include <string>

#include "analysis/events/sink.hpp"
#include "analysis/recording/format.hpp"
#include "analysis/recording/symbols.hpp"

namespace perdure::recording {

/// `damaged` unless its clock and counts make sense.
Result<ProcessHeader> read_process_header(const std::string& path);

struct ProcessRead {
  std::int64_t last_ns = 0;  ///< The last that is known of the process.
  std::int64_t last_span_ns = 0;
  bool is_cut_off = false;
  bool is_damaged = false;
};

/// Gives the sink one process's events and samples. Fails only if the sink or the disk does.
Result<ProcessRead> read_process(const std::string& path, const ProcessHeader& header,
                                 TraceId process, Symbols& symbols, TraceSink& sink);

}  // namespace perdure::recording
