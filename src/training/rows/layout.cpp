#include "training/rows/layout.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "storage/format/names.hpp"

namespace perdure::tables {
namespace {

std::string describe_tables(const Layout& layout) {
  std::set<std::string> sorted;
  for (const TableShape& table : layout) {
    sorted.insert(fmt::format("{} of {} x {}", table.name, table.rows, table.dim));
  }
  std::string text;
  for (const std::string& one : sorted) text += (text.empty() ? "" : ", ") + one;
  return text;
}

}  // namespace

Result<Layout> make_layout(Layout tables) {
  if (tables.size() > most_tables) {
    return make_error(ErrorKind::invalid_argument, "a group has at most {} tables", most_tables);
  }
  std::set<std::string_view> names;
  std::uint64_t rows = 0;
  for (TableShape& table : tables) {
    if (!check_series_name(table.name).ok()) {
      return make_error(ErrorKind::invalid_argument,
                        "{} can't name a table: use 1 to 127 letters, digits, '_', '.' or '-'",
                        in_quotes(table.name));
    }
    if (!names.insert(table.name).second) {
      return make_error(ErrorKind::invalid_argument, "two tables are named {}", table.name);
    }
    if (table.rows == 0 || table.rows > most_rows - rows || table.dim == 0 ||
        table.dim > most_dimensions) {
      return make_error(
          ErrorKind::invalid_argument,
          "{} can't have {} rows of {} values: a group has 1 to 2^40 rows, of 1 to {}", table.name,
          table.rows, table.dim, most_dimensions);
    }
    table.first = std::exchange(rows, rows + table.rows);
  }
  return tables;
}

std::uint64_t total_rows(const Layout& layout) { return layout.back().first + layout.back().rows; }

std::uint64_t total_entry_bytes(const Layout& layout) {
  std::uint64_t bytes = 0;
  for (const TableShape& table : layout) bytes += table.rows * table.entry_bytes();
  return bytes;
}

std::size_t table_of(const Layout& layout, std::uint64_t number) {
  const auto after = std::ranges::upper_bound(layout, number, {}, &TableShape::first);
  return static_cast<std::size_t>(after - layout.begin()) - 1;
}

Status check_same_tables(const Layout& stored, const Layout& wanted) {
  if (describe_tables(stored) == describe_tables(wanted)) return {};
  return make_error(ErrorKind::mismatch, "it has {}, and not {}", describe_tables(stored),
                    describe_tables(wanted));
}

Status check_ids(const TableShape& table, Ids ids) {
  if (ids.size() > most_batch_bytes / sizeof(RowId)) {
    return make_error(ErrorKind::invalid_argument, "{} ids are too many at once", ids.size());
  }
  const auto wrong = std::ranges::find_if(
      ids, [&](RowId id) { return static_cast<std::uint64_t>(id) >= table.rows; });
  if (wrong == ids.end()) return {};
  return make_error(ErrorKind::invalid_argument,
                    "id {}, at position {}, is out of range: {} has the rows 0 to {}", *wrong,
                    wrong - ids.begin(), table.name, table.rows - 1);
}

void encode(Encoder& out, const Layout& layout) {
  out.number(layout.size());
  for (const TableShape& table : layout) {
    out.text(table.name);
    out.number(table.rows);
    out.number(table.dim);
  }
}

Layout decode_layout(Decoder& in) {
  Layout tables(in.number(most_tables));
  for (TableShape& table : tables) table = {in.text(), in.number(), in.number()};
  const Result<Layout> layout = make_layout(std::move(tables));
  in.require(layout.ok());
  return layout.value_or({});
}

void encode(Encoder& out, const Progress& progress, bool with_dense) {
  out.number(progress.batch);
  out.text(progress.cursor);
  out.number(progress.dense_batch);
  with_dense = with_dense && progress.dense;
  out.optional_number(with_dense ? std::optional(progress.dense->size()) : std::nullopt);
  if (with_dense) out.raw(*progress.dense);
}

Progress decode_progress(Decoder& in) {
  Progress progress{in.number(INT64_MAX), in.text(), in.number(INT64_MAX)};
  in.require(progress.cursor.size() <= longest_cursor && progress.dense_batch <= progress.batch);
  if (const auto size = in.optional_number(most_batch_bytes)) {
    const ByteView dense = in.raw(*size);
    progress.dense = std::make_shared<const Bytes>(dense.begin(), dense.end());
  }
  return progress;
}

}  // namespace perdure::tables
