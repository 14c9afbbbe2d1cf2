// A ComputedTable as one of SQLite's eponymous virtual tables.

#include "storage/database/computed_table.hpp"

#include <sqlite3.h>

#include <algorithm>

#include "storage/database/database.hpp"

namespace perdure {
namespace {

struct VirtualTable : sqlite3_vtab {
  const ComputedTable* computed = nullptr;
};

struct VirtualCursor : sqlite3_vtab_cursor {
  std::unique_ptr<ComputedTable::Rows> rows;
  const std::int64_t* row = nullptr;
  std::int64_t number = 0;
};

/// No exception may pass through SQLite.
template <class Body>
int reporting_to(sqlite3_vtab* table, Body body) {
  const Status done = without_exceptions(body);
  if (done.ok()) return SQLITE_OK;
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = sqlite3_mprintf("%s", done.error().message.c_str());
  return done.is(ErrorKind::damaged) ? SQLITE_CORRUPT : SQLITE_IOERR;
}

int connect_table(sqlite3* connection, void* context, int /*count*/, const char* const* /*words*/,
                  sqlite3_vtab** made, char** /*message*/) {
  const auto* const computed = static_cast<const ComputedTable*>(context);
  std::string sql = "CREATE TABLE x(";
  for (const std::string& column : computed->columns) sql += column + " INTEGER,";
  sql.back() = ')';
  if (const int code = sqlite3_declare_vtab(connection, sql.c_str()); code != SQLITE_OK)
    return code;
  *made = new VirtualTable{{}, computed};
  return SQLITE_OK;
}

/// The plan has two characters for each comparison: its column, counted from 'A', and its sign.
int plan_scan(sqlite3_vtab* /*table*/, sqlite3_index_info* info) {
  std::string plan;
  int used = 0;
  for (int i = 0; i < info->nConstraint; ++i) {
    const auto& constraint = info->aConstraint[i];
    const int sign = constraint.op;
    const bool below = sign == SQLITE_INDEX_CONSTRAINT_LT || sign == SQLITE_INDEX_CONSTRAINT_LE;
    const bool above = sign == SQLITE_INDEX_CONSTRAINT_GT || sign == SQLITE_INDEX_CONSTRAINT_GE;
    if (constraint.usable == 0 || constraint.iColumn < 0) continue;
    if (!below && !above && sign != SQLITE_INDEX_CONSTRAINT_EQ) continue;
    plan += static_cast<char>('A' + constraint.iColumn);
    plan += below ? '<' : above ? '>' : '=';
    info->aConstraintUsage[i].argvIndex = ++used;
  }
  info->idxStr = sqlite3_mprintf("%s", plan.c_str());
  info->needToFreeIdxStr = 1;
  // A range may save nothing, so it mustn't tempt SQLite to scan once for each row of a join.
  info->estimatedCost = 1e9 - 1e8 * std::min(used, 4);
  return info->idxStr == nullptr ? SQLITE_NOMEM : SQLITE_OK;
}

void narrow(ComputedTable::Range& range, char sign, sqlite3_value* value) {
  const int type = sqlite3_value_type(value);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return;
  // Rounding toward zero never cuts off an integer that passes the comparison.
  const std::int64_t bound = sqlite3_value_int64(value);
  if (sign != '<') range.least = std::max(range.least, bound);
  if (sign != '>') range.most = std::min(range.most, bound);
}

int advance_scan(sqlite3_vtab_cursor* base) {
  auto* const cursor = static_cast<VirtualCursor*>(base);
  return reporting_to(base->pVtab, [&]() -> Status {
    PERDURE_ASSIGN(cursor->row, cursor->rows->next());
    ++cursor->number;
    return {};
  });
}

int start_scan(sqlite3_vtab_cursor* base, int /*plan_number*/, const char* plan, int count,
               sqlite3_value** values) {
  auto* const cursor = static_cast<VirtualCursor*>(base);
  const ComputedTable& computed = *static_cast<VirtualTable*>(base->pVtab)->computed;
  const int code = reporting_to(base->pVtab, [&]() -> Status {
    std::vector<ComputedTable::Range> ranges(computed.columns.size());
    for (int i = 0; i < count; ++i, plan += 2) narrow(ranges[plan[0] - 'A'], plan[1], values[i]);
    PERDURE_ASSIGN(cursor->rows, computed.scan(ranges));
    return {};
  });
  return code == SQLITE_OK ? advance_scan(base) : code;
}

sqlite3_module make_module() {
  sqlite3_module module{};
  module.xConnect = connect_table;
  module.xBestIndex = plan_scan;
  module.xDisconnect = [](sqlite3_vtab* table) {
    delete static_cast<VirtualTable*>(table);
    return SQLITE_OK;
  };
  module.xOpen = [](sqlite3_vtab*, sqlite3_vtab_cursor** made) {
    *made = new VirtualCursor{};
    return SQLITE_OK;
  };
  module.xClose = [](sqlite3_vtab_cursor* cursor) {
    delete static_cast<VirtualCursor*>(cursor);
    return SQLITE_OK;
  };
  module.xFilter = start_scan;
  module.xNext = advance_scan;
  module.xEof = [](sqlite3_vtab_cursor* cursor) {
    return static_cast<int>(static_cast<VirtualCursor*>(cursor)->row == nullptr);
  };
  module.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* result, int column) {
    sqlite3_result_int64(result, static_cast<VirtualCursor*>(cursor)->row[column]);
    return SQLITE_OK;
  };
  module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
    *id = static_cast<VirtualCursor*>(cursor)->number;
    return SQLITE_OK;
  };
  return module;
}

}  // namespace

Status Database::offer(ComputedTable table) {
  static const sqlite3_module module = make_module();
  const std::string name = table.name;
  // SQLite calls this even if it fails.
  const auto discard = [](void* context) { delete static_cast<ComputedTable*>(context); };
  sqlite3_create_module_v2(connection_.get(), name.c_str(), &module,
                           new ComputedTable(std::move(table)), discard);
  // The first use declares it, which forbid_changes would refuse.
  return status_of(prepare("SELECT * FROM " + name));
}

}  // namespace perdure
