// Time by operation between two moments. Only the blocks that reach over either are unpacked.

#include <algorithm>

#include "analysis/profile/index_reading.hpp"
#include "analysis/profile/timeline_writer.hpp"

namespace perdure {
namespace {

struct WindowTotal {
  CallSum sum;
  std::int64_t processes = 0;
  TraceId busiest = no_id;
  std::int64_t busiest_ns = -1;
};

/// Takes the blocks of one process after another.
class WindowTally {
 public:
  WindowTally(std::int64_t from_ns, std::int64_t to_ns) : from_ns_(from_ns), to_ns_(to_ns) {}

  void turn_to(TraceId process) {
    if (process != process_) end_process();
    process_ = process;
  }

  void add_sums(ByteView block) {
    for (RowUnpacker<SumColumn::count> sums(block); sums.next();) {
      const auto& row = sums.row();
      of_process_[{static_cast<TraceId>(row[SumColumn::operation])}] +=
          {row[SumColumn::calls], row[SumColumn::bytes], row[SumColumn::busy_ns]};
    }
  }

  /// Calls and bytes count where they start, and time where it was spent.
  void add_events(ByteView block) {
    for (RowUnpacker<EventColumn::count> events(block); events.next();) {
      const EventRow& row = events.row();
      const std::int64_t start_ns = row[EventColumn::start_ns];
      const std::int64_t end_ns = row[EventColumn::end_ns];
      if (start_ns >= to_ns_) return;
      if (start_ns < from_ns_ && end_ns <= from_ns_) continue;
      CallSum part{.busy_ns = row[EventColumn::busy_ns]};
      if (start_ns >= from_ns_) {
        part.calls = row[EventColumn::calls];
        part.bytes = row[EventColumn::bytes];
      }
      const std::int64_t inside_ns = std::min(end_ns, to_ns_) - std::max(start_ns, from_ns_);
      if (inside_ns < end_ns - start_ns) {
        part.busy_ns = static_cast<std::int64_t>(static_cast<long double>(part.busy_ns) *
                                                 inside_ns / (end_ns - start_ns));
      }
      of_process_[{static_cast<TraceId>(row[EventColumn::operation])}] += part;
    }
  }

  /// The longest first.
  auto finish() {
    end_process();
    auto totals = totals_.take();
    std::ranges::stable_sort(totals, std::greater{},
                             [](const auto& total) { return total.value.sum.busy_ns; });
    return totals;
  }

 private:
  void end_process() {
    for (const auto& [operation, sum] : of_process_.take()) {
      WindowTotal& total = totals_[operation];
      total.sum += sum;
      ++total.processes;
      if (sum.busy_ns <= total.busiest_ns) continue;
      total.busiest = process_;
      total.busiest_ns = sum.busy_ns;
    }
  }

  std::int64_t from_ns_;
  std::int64_t to_ns_;
  TraceId process_ = no_id;
  Tally<CallSum> of_process_;
  Tally<WindowTotal> totals_;
};

// Each gives the sums, their checksum, whether all is in the window, the process, and what it
// holds.
constexpr std::string_view stretches_in_window = R"(
SELECT sums, checksum, first_ns >= ?1 AND last_ns < ?2, process, first_block, last_block
FROM stretches WHERE last_ns >= ?1 AND first_ns < ?2 ORDER BY rowid)";
constexpr std::string_view blocks_in_window = R"(
SELECT sums, checksum, first_ns >= ?1 AND last_ns < ?2, process, id
FROM timeline WHERE last_ns >= ?1 AND first_ns < ?2 AND id BETWEEN ?3 AND ?4)";

/// Adds the sums of the rows that lie inside the window, and leaves the others to `look_into`.
template <class LookInto>
Status tally_rows(Statement& rows, WindowTally& tally, LookInto look_into) {
  while (true) {
    PERDURE_ASSIGN(const bool has_row, rows.next());
    if (!has_row) return {};
    tally.turn_to(static_cast<TraceId>(rows.integer(3)));
    if (rows.integer(2) == 0) {
      PERDURE_TRY(look_into());
      continue;
    }
    PERDURE_ASSIGN(const ByteView sums, checked_block(rows, 0));
    tally.add_sums(sums);
  }
}

Status tally_window(Database& index, std::int64_t from_ns, std::int64_t to_ns, WindowTally& tally) {
  PERDURE_ASSIGN(Statement stretches, index.prepare(stretches_in_window));
  PERDURE_ASSIGN(Statement blocks, index.prepare(blocks_in_window));
  PERDURE_ASSIGN(Statement events,
                 index.prepare("SELECT packed, checksum FROM event_blocks WHERE id = ?"));
  const auto into_block = [&]() -> Status {
    PERDURE_TRY(events.with(blocks.integer(4)).next());
    PERDURE_ASSIGN(const ByteView packed, checked_block(events, 0));
    tally.add_events(packed);
    return {};
  };
  const auto into_stretch = [&] {
    return tally_rows(blocks.with(from_ns, to_ns, stretches.integer(4), stretches.integer(5)),
                      tally, into_block);
  };
  return tally_rows(stretches.with(from_ns, to_ns), tally, into_stretch);
}

}  // namespace

Result<Answer> answer_window(Database& index, std::int64_t from_ns, std::int64_t to_ns) {
  WindowTally tally(from_ns, to_ns);
  PERDURE_TRY(tally_window(index, from_ns, to_ns, tally));
  PERDURE_ASSIGN(Statement names, index.prepare(R"(
      SELECT layer, name, (SELECT rank FROM processes WHERE id = ?) FROM operations WHERE id = ?)"));
  Answer answer{{"layer", "operation", "calls", "bytes", "seconds", "processes", "busiest_rank"}};
  for (const auto& [operation, total] : tally.finish()) {
    PERDURE_TRY(names.with(total.busiest, operation[0]).next());
    Answer::Row row{names.text(0),
                    names.text(1),
                    total.sum.calls,
                    total.sum.bytes,
                    static_cast<double>(total.sum.busy_ns) / 1e9,
                    total.processes,
                    {}};
    if (names.type(2) != Statement::Type::null) row.back() = names.integer(2);
    answer.rows.push_back(std::move(row));
  }
  return answer;
}

}  // namespace perdure
