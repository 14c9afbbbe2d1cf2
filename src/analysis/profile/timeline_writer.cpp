#include "analysis/profile/timeline_writer.hpp"

#include <algorithm>
#include <cmath>

namespace perdure {

Result<TimelineWriter> TimelineWriter::start(Database& index) {
  TimelineWriter writer;
  PERDURE_ASSIGN(writer.insert_block_, index.prepare("INSERT INTO event_blocks VALUES (?, ?, ?)"));
  PERDURE_ASSIGN(writer.insert_sums_,
                 index.prepare("INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?)"));
  return writer;
}

Status TimelineWriter::next_process(std::int64_t events) {
  // A window adds the sums of the blocks inside it, and unpacks the two at its ends. That is least
  // work when blocks grow with the root of the number of events.
  const double size = 2 * std::sqrt(static_cast<double>(events));
  events_in_a_block_ = static_cast<std::size_t>(std::clamp(size, 256.0, 16384.0));
  return end_block();
}

Status TimelineWriter::add(const TraceEvent& event, TraceId phase) {
  if (events_.rows() == 0) {
    process_ = event.process;
    first_ns_ = last_ns_ = event.start_ns;
  }
  last_ns_ = std::max(last_ns_, event.end_ns);
  events_.add(row_of(event, phase));
  sums_[{event.operation}] += {event.calls, event.bytes, event.busy_ns};
  return events_.rows() < events_in_a_block_ ? Status{} : end_block();
}

Status TimelineWriter::end_block() {
  if (events_.rows() == 0) return {};
  RowPacker<SumColumn::count> sums;
  for (const auto& [key, sum] : sums_.take()) sums.add({key[0], sum.calls, sum.bytes, sum.busy_ns});
  PERDURE_TRY(
      insert_block_.with(blocks_, events_.bytes(), checksum_of_block(events_.bytes())).run());
  events_.clear();
  return insert_sums_
      .with(blocks_++, process_, first_ns_, last_ns_, sums.bytes(), checksum_of_block(sums.bytes()))
      .run();
}

}  // namespace perdure
