#pragma once

namespace perdure {

/// While any lives, SIGTERM and SIGUSR1 are only noted, unless the application handles or ignores
/// them itself. They still end a child that was forked. Thread-safe.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  static bool has_come();
};

}  // namespace perdure
