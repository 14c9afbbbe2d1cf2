#include "base/log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <mutex>
#include <string>

namespace perdure {
namespace {

struct Log {
  std::mutex mutex;
  std::function<void(std::string_view)> sink;
};

Log& the_log() {
  static auto* const log = new Log;  // Never destroyed: threads may log during exit.
  return *log;
}

void emit(std::string_view severity, std::string_view message) {
  std::string line = fmt::format("perdure: {}: {}", severity, message);
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  if (log.sink) {
    log.sink(line);
    return;
  }
  line += '\n';  // One write, so that the lines of several ranks don't interleave.
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

void warn(std::string_view message) { emit("warning", message); }

void log_error(std::string_view message) { emit("error", message); }

void set_log_sink(std::function<void(std::string_view)> sink) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.sink = std::move(sink);
}

}  // namespace perdure
