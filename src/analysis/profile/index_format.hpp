#pragma once

// The tables of an index, and the blocks of rows in them. docs/format.md describes both.

#include "analysis/events/event.hpp"
#include "analysis/profile/rows.hpp"
#include "storage/database/database.hpp"

namespace perdure {

extern const DatabaseFormat index_format;

/// A row of `event_blocks`.
struct EventColumn {
  enum : std::uint8_t {
    process,
    start_ns,
    end_ns,
    busy_ns,
    calls,
    bytes,
    offset,
    thread,
    operation,
    file,
    site,
    sender,
    use,
    phase,
    count,
  };
};
using EventRow = PackedRow<EventColumn::count>;

/// A row of `total_blocks`.
struct TotalColumn {
  enum : std::uint8_t {
    process,
    phase,
    operation,
    file,
    calls,
    bytes,
    busy_ns,
    first_ns,
    last_ns,
    extent,
    count,
  };
};

/// A row of the sums in `timeline` and `stretches`: what their events have of one operation.
struct SumColumn {
  enum : std::uint8_t { operation, calls, bytes, busy_ns, count };
};

inline EventRow row_of(const TraceEvent& event, TraceId phase) {
  return {event.process,
          event.start_ns,
          event.end_ns,
          event.busy_ns,
          event.calls,
          event.bytes,
          event.offset,
          event.thread,
          event.operation,
          event.file,
          event.site,
          event.sender,
          static_cast<std::int64_t>(event.use),
          phase};
}

inline TraceEvent event_of(const EventRow& row) {
  const auto narrow = [&](std::size_t column) { return static_cast<std::int32_t>(row[column]); };
  return {.start_ns = row[EventColumn::start_ns],
          .end_ns = row[EventColumn::end_ns],
          .busy_ns = row[EventColumn::busy_ns],
          .calls = row[EventColumn::calls],
          .bytes = row[EventColumn::bytes],
          .offset = row[EventColumn::offset],
          .process = narrow(EventColumn::process),
          .thread = narrow(EventColumn::thread),
          .operation = narrow(EventColumn::operation),
          .file = narrow(EventColumn::file),
          .site = narrow(EventColumn::site),
          .sender = narrow(EventColumn::sender),
          .use = static_cast<TraceEvent::Use>(row[EventColumn::use])};
}

std::int64_t checksum_of_block(ByteView block);

/// The block in `column` of the current row, if it matches the checksum in the next column.
Result<ByteView> checked_block(const Statement& statement, int column);

/// The rows of all the blocks that a statement selects, each with its checksum after it.
template <std::size_t Columns>
class StoredRows {
 public:
  explicit StoredRows(Statement blocks) : blocks_(std::move(blocks)) {}

  /// Null after the last.
  Result<const PackedRow<Columns>*> next() {
    while (!unpacker_.next()) {
      PERDURE_ASSIGN(const bool has_block, blocks_.next());
      if (!has_block) return nullptr;
      PERDURE_ASSIGN(const ByteView block, checked_block(blocks_, 0));
      unpacker_ = RowUnpacker<Columns>(block);
    }
    return &unpacker_.row();
  }

 private:
  Statement blocks_;
  RowUnpacker<Columns> unpacker_;
};

}  // namespace perdure
