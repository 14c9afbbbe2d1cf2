#pragma once

// Adds records to the calling thread's block.

#include "process.hpp"

namespace perdure::recording {

/// A call of a function that is recorded.
struct Call {
  Layer layer;
  Effect effect;
  const char* name;    ///< A literal.
  const void* caller;  ///< Where it returns to.
};

struct Outcome {
  std::uint64_t start_ticks = 0;
  std::uint64_t end_ticks = 0;
  Reference path = 0;
  std::uint64_t bytes = 0;
  std::int64_t offset = -1;
};

/// If there is no room, or a signal handler has interrupted the log, the call is only counted.
void log_call(Process& process, const Call& call, const Outcome& outcome);
void log_match(Process& process, const Call& call, Outcome outcome, int sender);

/// 0 if it can't be logged.
Reference log_path(Process& process, std::string_view path);

/// Begins a span on this thread, or with no name ends its latest of that layer.
void log_mark(Process& process, Layer layer, const char* name);

void log_usage(Process& process, const Usage& usage);

}  // namespace perdure::recording
