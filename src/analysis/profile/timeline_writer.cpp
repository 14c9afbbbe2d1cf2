#include "analysis/profile/timeline_writer.hpp"

#include <algorithm>
#include <cmath>

namespace perdure {

void TimelineWriter::Summary::cover(std::int64_t start_ns, std::int64_t end_ns) {
  first_ns = std::min(first_ns, start_ns);
  last_ns = std::max(last_ns, end_ns);
}

Result<TimelineWriter> TimelineWriter::start(Database& index) {
  TimelineWriter writer;
  PERDURE_ASSIGN(writer.insert_events_, index.prepare("INSERT INTO event_blocks VALUES (?, ?, ?)"));
  PERDURE_ASSIGN(writer.insert_block_,
                 index.prepare("INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?)"));
  PERDURE_ASSIGN(writer.insert_stretch_,
                 index.prepare("INSERT INTO stretches VALUES (?, ?, ?, ?, ?, ?, ?)"));
  return writer;
}

Status TimelineWriter::next_process(std::int64_t events) {
  // A window goes through all stretches, the blocks of those at its ends, and the events of the
  // blocks at its ends. That is least work when all three grow with the cube root.
  const double root = std::cbrt(static_cast<double>(events));
  events_in_a_block_ = static_cast<std::size_t>(std::clamp(4 * root, 256.0, 16384.0));
  blocks_in_a_stretch_ = static_cast<std::int64_t>(std::max(root / 3, 2.0));
  return finish();
}

Status TimelineWriter::add(const TraceEvent& event, TraceId phase) {
  process_ = event.process;
  events_.add(row_of(event, phase));
  block_.cover(event.start_ns, event.end_ns);
  block_.sums[{event.operation}] += {event.calls, event.bytes, event.busy_ns};
  if (events_.rows() < events_in_a_block_) return {};
  PERDURE_TRY(end_block());
  return blocks_ - blocks_before_stretch_ < blocks_in_a_stretch_ ? Status{} : end_stretch();
}

Status TimelineWriter::finish() {
  PERDURE_TRY(end_block());
  return end_stretch();
}

Status TimelineWriter::end_block() {
  if (events_.rows() == 0) return {};
  Summary block = std::exchange(block_, {});
  stretch_.cover(block.first_ns, block.last_ns);
  RowPacker<SumColumn::count> sums;
  for (const auto& [key, sum] : block.sums.take()) {
    sums.add({key[0], sum.calls, sum.bytes, sum.busy_ns});
    stretch_.sums[key] += sum;
  }
  PERDURE_TRY(
      insert_events_.with(blocks_, events_.bytes(), checksum_of_block(events_.bytes())).run());
  events_.clear();
  return insert_block_
      .with(blocks_++, process_, block.first_ns, block.last_ns, sums.bytes(),
            checksum_of_block(sums.bytes()))
      .run();
}

Status TimelineWriter::end_stretch() {
  if (blocks_ == blocks_before_stretch_) return {};
  Summary stretch = std::exchange(stretch_, {});
  RowPacker<SumColumn::count> sums;
  for (const auto& [key, sum] : stretch.sums.take()) {
    sums.add({key[0], sum.calls, sum.bytes, sum.busy_ns});
  }
  return insert_stretch_
      .with(process_, stretch.first_ns, stretch.last_ns, sums.bytes(),
            checksum_of_block(sums.bytes()), std::exchange(blocks_before_stretch_, blocks_),
            blocks_ - 1)
      .run();
}

}  // namespace perdure
