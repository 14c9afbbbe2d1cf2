// Users' SQL, which sees the packed blocks as tables.

#include <algorithm>

#include "analysis/profile/index_reading.hpp"
#include "storage/database/computed_table.hpp"

namespace perdure {
namespace {

// Unlike a join, a subquery costs nothing unless its column is asked for.
constexpr std::string_view named_columns = R"(
  process,
  (SELECT rank FROM processes WHERE id = r.process) AS rank,
  (SELECT name FROM operations WHERE id = r.phase) AS phase,
  (SELECT layer FROM operations WHERE id = r.operation) AS layer,
  (SELECT effect FROM operations WHERE id = r.operation) AS effect,
  (SELECT name FROM operations WHERE id = r.operation) AS operation,
  (SELECT path FROM files WHERE id = r.file) AS file,
  calls, bytes, busy_ns / 1e9 AS seconds)";

constexpr std::string_view unpacked_views = R"(
CREATE TEMP VIEW events AS
  SELECT {0}, start_ns, end_ns, nullif(offset, -1) AS offset, thread,
         nullif(sender, -1) AS sender, (SELECT place FROM sites WHERE id = r.site) AS site
  FROM event_rows r;
CREATE TEMP VIEW totals AS SELECT {0}, first_ns, last_ns, extent FROM total_rows r;
)";

template <std::size_t Columns>
class UnpackedRows final : public ComputedTable::Rows {
 public:
  explicit UnpackedRows(StoredRows<Columns> rows) : rows_(std::move(rows)) {}

  Result<const std::int64_t*> next() override {
    PERDURE_ASSIGN(const auto* const row, rows_.next());
    return row == nullptr ? nullptr : row->data();
  }

 private:
  StoredRows<Columns> rows_;
};

using Scan = Result<std::unique_ptr<ComputedTable::Rows>>;

Scan scan_events(Database& index, std::span<const ComputedTable::Range> wanted) {
  const ComputedTable::Range start = wanted[EventColumn::start_ns];
  const ComputedTable::Range end = wanted[EventColumn::end_ns];
  const BlockChoice choice{wanted[EventColumn::process].least, wanted[EventColumn::process].most,
                           std::max(start.least, end.least), std::min(start.most, end.most)};
  PERDURE_ASSIGN(auto rows, read_events(index, choice));
  return std::make_unique<UnpackedRows<EventColumn::count>>(std::move(rows));
}

Scan scan_totals(Database& index) {
  PERDURE_ASSIGN(Statement blocks, index.prepare("SELECT * FROM total_blocks"));
  return std::make_unique<UnpackedRows<TotalColumn::count>>(
      StoredRows<TotalColumn::count>(std::move(blocks)));
}

Answer::Cell cell_at(const Statement& row, int column) {
  switch (row.type(column)) {
    case Statement::Type::null:
      return {};
    case Statement::Type::integer:
      return row.integer(column);
    case Statement::Type::real:
      return row.real(column);
    default:
      return row.text(column);
  }
}

}  // namespace

Status prepare_for_sql(Database& index) {
  PERDURE_TRY(index.run("PRAGMA cache_size = -2000"));  // In KiB, and SQLite's default.
  PERDURE_TRY(index.offer({"event_rows",
                           {"process", "start_ns", "end_ns", "busy_ns", "calls", "bytes", "offset",
                            "thread", "operation", "file", "site", "sender", "use", "phase"},
                           [&index](auto wanted) { return scan_events(index, wanted); }}));
  PERDURE_TRY(index.offer({"total_rows",
                           {"process", "phase", "operation", "file", "calls", "bytes", "busy_ns",
                            "first_ns", "last_ns", "extent"},
                           [&index](auto /*wanted*/) { return scan_totals(index); }}));
  PERDURE_TRY(index.run(fmt::format(unpacked_views, named_columns).c_str()));
  index.forbid_changes();
  return {};
}

Result<Answer> answer_sql(Database& index, std::string_view sql, std::size_t most_rows) {
  PERDURE_ASSIGN(Statement select, index.prepare(sql));
  Answer answer;
  for (int i = 0; i < select.columns(); ++i) answer.columns.push_back(select.name(i));
  while (true) {
    PERDURE_ASSIGN(answer.has_more, select.next());
    if (!answer.has_more || answer.rows.size() == most_rows) return answer;
    Answer::Row& row = answer.rows.emplace_back();
    for (int i = 0; i < select.columns(); ++i) row.push_back(cell_at(select, i));
  }
}

}  // namespace perdure
