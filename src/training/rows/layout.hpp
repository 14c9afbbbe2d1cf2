#pragma once

// The tables of a group, and how far its training has come.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "storage/format/encoding.hpp"

namespace perdure::tables {

using RowId = std::int64_t;
using Ids = std::span<const RowId>;

inline constexpr std::size_t most_tables = 1024;
inline constexpr std::uint64_t most_rows = std::uint64_t{1} << 40U;
inline constexpr std::uint64_t most_dimensions = 65536;
inline constexpr std::size_t longest_cursor = 64 * kib;
/// Of a batch's rows and dense weights, and of one call's ids or results.
inline constexpr std::uint64_t most_batch_bytes = 2 * gib;

/// A *row* is `dim` values and then Adagrad's sum. An *entry* is a row and then its checksum.
struct TableShape {
  std::string name;
  std::uint64_t rows = 0;
  std::size_t dim = 0;
  std::uint64_t first = 0;  ///< The rows of the earlier tables, which numbers all of a group's.

  std::size_t row_floats() const { return dim + 1; }
  std::size_t entry_floats() const { return dim + 3; }
  std::size_t entry_bytes() const { return entry_floats() * sizeof(float); }
  std::uint64_t number_of(RowId id) const { return first + static_cast<std::uint64_t>(id); }
};

using Layout = std::vector<TableShape>;

/// Checks the names and sizes, and sets `first`.
Result<Layout> make_layout(Layout tables);
std::uint64_t total_rows(const Layout& layout);
std::uint64_t total_entry_bytes(const Layout& layout);
/// Which table has the row of that number.
std::size_t table_of(const Layout& layout, std::uint64_t number);
/// `mismatch` unless they have the same tables, in any order.
Status check_same_tables(const Layout& stored, const Layout& wanted);
Status check_ids(const TableShape& table, Ids ids);

void encode(Encoder& out, const Layout& layout);
Layout decode_layout(Decoder& in);

struct Progress {
  std::uint64_t batch = 0;
  std::string cursor;
  std::uint64_t dense_batch = 0;
  std::shared_ptr<const Bytes> dense;  ///< Null if there never were any.

  bool has_new_dense() const { return dense && dense_batch == batch; }
  /// `next`, which keeps these dense weights unless it has its own.
  Progress followed_by(Progress next) const {
    next.dense_batch = next.dense ? next.batch : dense_batch;
    if (!next.dense) next.dense = dense;
    return next;
  }
};

void encode(Encoder& out, const Progress& progress, bool with_dense);
Progress decode_progress(Decoder& in);

}  // namespace perdure::tables
