#pragma once

#include "analysis/profile/index_format.hpp"
#include "analysis/profile/numbering.hpp"

namespace perdure {

struct CallSum {
  std::int64_t calls = 0;
  std::int64_t bytes = 0;
  std::int64_t busy_ns = 0;

  CallSum& operator+=(const CallSum& other) {
    calls += other.calls;
    bytes += other.bytes;
    busy_ns += other.busy_ns;
    return *this;
  }
};

/// Fills `event_blocks` and `timeline`, from one process after another, each by start time.
class TimelineWriter {
 public:
  static Result<TimelineWriter> start(Database& index);

  /// Ends the process before, and gets ready for one with about so many events.
  Status next_process(std::int64_t events);
  Status add(const TraceEvent& event, TraceId phase);
  Status finish() { return end_block(); }

 private:
  Status end_block();

  Statement insert_block_;
  Statement insert_sums_;
  std::size_t events_in_a_block_ = 0;
  std::int64_t blocks_ = 0;

  RowPacker<EventColumn::count> events_;
  Tally<CallSum> sums_;
  TraceId process_ = no_id;
  std::int64_t first_ns_ = 0;
  std::int64_t last_ns_ = 0;
};

}  // namespace perdure
