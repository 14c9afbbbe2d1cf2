#pragma once

#include <functional>
#include <string_view>

namespace perdure {

/// Writes "perdure: warning: `message`" as one line on standard error. Thread-safe.
void warn(std::string_view message);

/// The same with "error", for failures that no caller is left to receive.
void log_error(std::string_view message);

/// Receives each line, without its newline, in place of standard error. An empty function puts
/// standard error back. It is called from any thread, one call at a time.
void set_log_sink(std::function<void(std::string_view line)> sink);

}  // namespace perdure
