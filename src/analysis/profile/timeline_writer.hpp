#pragma once

#include <limits>

#include "analysis/events/numbering.hpp"
#include "analysis/profile/index_format.hpp"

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

/// Fills `event_blocks`, `timeline` and `stretches`, from one process after another, each by start
/// time. A stretch is several blocks in a row.
class TimelineWriter {
 public:
  static Result<TimelineWriter> start(Database& index);

  /// Ends the process before, and gets ready for one with about so many events.
  Status next_process(std::int64_t events);
  Status add(const TraceEvent& event, TraceId phase);
  Status finish();

 private:
  /// Of a block or a stretch.
  struct Summary {
    std::int64_t first_ns = std::numeric_limits<std::int64_t>::max();
    std::int64_t last_ns = std::numeric_limits<std::int64_t>::min();
    Tally<CallSum> sums;

    void cover(std::int64_t start_ns, std::int64_t end_ns);
  };

  Status end_block();
  Status end_stretch();

  Statement insert_events_;
  Statement insert_block_;
  Statement insert_stretch_;
  std::size_t events_in_a_block_ = 0;
  std::int64_t blocks_in_a_stretch_ = 0;
  std::int64_t blocks_ = 0;
  std::int64_t blocks_before_stretch_ = 0;

  TraceId process_ = no_id;
  RowPacker<EventColumn::count> events_;
  Summary block_;
  Summary stretch_;
};

}  // namespace perdure
