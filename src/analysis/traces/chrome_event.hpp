#pragma once

#include <array>

#include "analysis/traces/json_text.hpp"

namespace perdure {

/// The members of an event that have a meaning here. They point into the trace's text.
struct ChromeEvent {
  JsonScalar ph, name, cat, pid, tid, ts, dur;

  struct Args {
    // Of calls.
    JsonScalar file, bytes, offset, sender, site, effect, calls, busy_ns, use;
    // Of metadata.
    JsonScalar name, value, rank, ranks, host, pid, thread, command, source, version, wall_ns;
    // Of counters.
    JsonScalar cpu_ns, runnable_ns, resident_bytes, device_bytes_read, device_bytes_written;
    // DFTracer's. `ret` and `dur` are sums where `dft_cnt` calls were aggregated.
    JsonScalar hhash, fhash, cmd_hash, ret, size, dur, dft_cnt;
  } args;
};

class ChromeEventParser {
 public:
  /// Passes over one object, whose members then replace those of the last.
  bool parse(JsonCursor& cursor);
  const ChromeEvent& event() const { return event_; }

 private:
  ChromeEvent event_;
  /// An event has few of the members, so clearing them all would be slow.
  std::array<JsonScalar*, sizeof(ChromeEvent) / sizeof(JsonScalar)> filled_{};
  std::size_t filled_count_ = 0;
};

}  // namespace perdure
