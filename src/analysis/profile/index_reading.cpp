#include "analysis/profile/index_reading.hpp"

#include <algorithm>

#include "analysis/events/numbering.hpp"

namespace perdure {
namespace {

template <class Convert>
auto select_all(Database& index, std::string_view sql, Convert convert)
    -> Result<std::vector<std::invoke_result_t<Convert, const Statement&>>> {
  std::vector<std::invoke_result_t<Convert, const Statement&>> items;
  PERDURE_ASSIGN(Statement select, index.prepare(sql));
  PERDURE_TRY(select.each([&](const Statement& row) { items.push_back(convert(row)); }));
  return items;
}

/// `last` is the highest value, which also stands for any other name.
template <class Enum>
Enum enum_named(std::string_view name, Enum last) {
  for (int number = 0; number < static_cast<int>(last); ++number) {
    if (name_of(static_cast<Enum>(number)) == name) return static_cast<Enum>(number);
  }
  return last;
}

std::string first_text(const Statement& row) { return row.text(0); }

TracedProcess process_in(const Statement& row) {
  return {row.text(0), row.integer(1), static_cast<std::int32_t>(row.integer(2)), row.text(3)};
}

Operation operation_in(const Statement& row) {
  return {enum_named(row.text(0), Layer::other), enum_named(row.text(1), Effect::other),
          row.text(2)};
}

UsageSample sample_in(const Statement& row) {
  return {static_cast<TraceId>(row.integer(0)),
          row.integer(1),
          row.integer(2),
          row.integer(3),
          row.integer(4),
          row.integer(5),
          row.integer(6)};
}

/// Adds up the parts in which a process's totals may have been written.
Result<std::vector<EventTotal>> read_totals(Database& index) {
  PERDURE_ASSIGN(Statement blocks, index.prepare("SELECT * FROM total_blocks ORDER BY rowid"));
  StoredRows<TotalColumn::count> rows(std::move(blocks));
  std::vector<EventTotal> totals;
  Tally<std::optional<std::size_t>> places;
  while (true) {
    PERDURE_ASSIGN(const auto* const row, rows.next());
    if (row == nullptr) return totals;
    const auto id = [&](std::size_t column) { return static_cast<TraceId>((*row)[column]); };
    const std::array key{id(TotalColumn::phase), id(TotalColumn::operation), id(TotalColumn::file)};
    if (!totals.empty() && totals.back().process != id(TotalColumn::process)) places = {};
    std::optional<std::size_t>& place = places[key];
    if (!place) {
      place = totals.size();
      totals.push_back({.process = id(TotalColumn::process),
                        .phase = key[0],
                        .operation = key[1],
                        .file = key[2],
                        .first_ns = (*row)[TotalColumn::first_ns],
                        .last_ns = (*row)[TotalColumn::last_ns]});
    }
    EventTotal& total = totals[*place];
    total.calls += (*row)[TotalColumn::calls];
    total.bytes += (*row)[TotalColumn::bytes];
    total.busy_ns += (*row)[TotalColumn::busy_ns];
    total.last_ns = std::max(total.last_ns, (*row)[TotalColumn::last_ns]);
    total.extent = std::max(total.extent, (*row)[TotalColumn::extent]);
  }
}

}  // namespace

Result<std::vector<std::string>> read_warnings(Database& index) {
  return select_all(index, "SELECT message FROM warnings ORDER BY rowid", first_text);
}

Result<RunSummary> read_summary(Database& index) {
  RunSummary run;
  PERDURE_ASSIGN(Statement facts,
                 index.prepare("SELECT source, command, ranks, duration_ns, began_ns FROM run"));
  PERDURE_TRY(facts.each([&](const Statement& row) {
    run.facts = {row.text(0), row.text(1), row.integer(2), 0, row.integer(3)};
    run.began_ns = row.integer(4);
  }));
  PERDURE_ASSIGN(
      run.processes,
      select_all(index, "SELECT host, pid, ifnull(rank, -1), command FROM processes ORDER BY id",
                 process_in));
  PERDURE_ASSIGN(
      run.operations,
      select_all(index, "SELECT layer, effect, name FROM operations ORDER BY id", operation_in));
  PERDURE_ASSIGN(run.files, select_all(index, "SELECT path FROM files ORDER BY id", first_text));
  PERDURE_ASSIGN(run.sites, select_all(index, "SELECT place FROM sites ORDER BY id", first_text));
  PERDURE_ASSIGN(run.totals, read_totals(index));
  PERDURE_ASSIGN(run.usage, select_all(index, "SELECT * FROM usage ORDER BY process", sample_in));
  PERDURE_ASSIGN(run.warnings, read_warnings(index));
  return run;
}

Result<std::vector<UsageSample>> read_samples(Database& index, TraceId process) {
  return select_all(
      index, fmt::format("SELECT * FROM samples WHERE process = {} ORDER BY time_ns", process),
      sample_in);
}

Result<StoredRows<EventColumn::count>> read_events(Database& index, const BlockChoice& choice) {
  PERDURE_ASSIGN(Statement blocks, index.prepare(R"(
      SELECT packed, event_blocks.checksum FROM timeline CROSS JOIN event_blocks USING (id)
      WHERE process BETWEEN ? AND ? AND last_ns >= ? AND first_ns <= ?
      ORDER BY process, timeline.id)"));
  blocks.with(choice.first_process, choice.last_process, choice.since_ns, choice.until_ns);
  return StoredRows<EventColumn::count>(std::move(blocks));
}

}  // namespace perdure
