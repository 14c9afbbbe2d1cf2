#include "analysis/compare/places.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "storage/arrays/tiles.hpp"

namespace perdure::analysis {
namespace {

constexpr std::uint64_t most_squares_a_side = 64;
constexpr std::uint64_t most_folded_rows = 16;
/// A shorter axis is one of components, such as x, y and z.
constexpr std::uint64_t least_mapped_extent = 8;

std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return value == 0 ? 1 : (value - 1) / divisor + 1;
}

DifferenceMap map_of_axes(const Extents& shape, std::size_t row_axis, std::size_t column_axis) {
  DifferenceMap map{.row_axis = row_axis, .column_axis = column_axis};
  map.row_step = divide_up(shape[row_axis], most_squares_a_side);
  map.column_step = divide_up(shape[column_axis], most_squares_a_side);
  map.rows = static_cast<std::uint32_t>(divide_up(shape[row_axis], map.row_step));
  map.columns = static_cast<std::uint32_t>(divide_up(shape[column_axis], map.column_step));
  return map;
}

/// The row's size if there is none.
std::size_t next_flag(std::span<const std::uint8_t> row, std::size_t from) {
  if (from >= row.size()) return row.size();
  const void* found = std::memchr(&row[from], 1, row.size() - from);
  return found == nullptr
             ? row.size()
             : static_cast<std::size_t>(static_cast<const std::uint8_t*>(found) - row.data());
}

bool has_cell(const Box& box, const Extents& cell) {
  for (std::size_t axis = 0; axis < cell.size(); ++axis) {
    if (cell[axis] < box.start[axis] || cell[axis] - box.start[axis] >= box.shape[axis])
      return false;
  }
  return true;
}

}  // namespace

DifferenceMap map_for(const Extents& shape) {
  if (cells_in(shape) <= 1) return {};
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::pair(~shape[axis], axis); });
  if (axes.size() > 1 &&
      (shape[axes[1]] >= least_mapped_extent || shape[axes[0]] <= most_squares_a_side)) {
    return map_of_axes(shape, std::min(axes[0], axes[1]), std::max(axes[0], axes[1]));
  }
  DifferenceMap map{.column_axis = axes[0]};
  map.column_step = divide_up(shape[axes[0]], most_squares_a_side * most_folded_rows);
  const std::uint64_t squares = divide_up(shape[axes[0]], map.column_step);
  map.columns = static_cast<std::uint32_t>(std::min(squares, most_squares_a_side));
  map.rows = static_cast<std::uint32_t>(divide_up(squares, map.columns));
  return map;
}

DifferenceMap map_for_ranks(std::uint32_t ranks, std::uint64_t most_cells) {
  DifferenceMap map = map_of_axes({ranks, most_cells}, 0, 1);
  map.rows_are_ranks = true;
  return map;
}

Places::Places(const Field& field, DifferenceMap map) : field_(field), map_(std::move(map)) {
  for (const Part& part : field.parts) boxes_.push_back(part.box());
  if (boxes_.size() > 1) index_.emplace(boxes_);
}

void Places::note(std::uint64_t first, std::span<const std::uint8_t> flags,
                  const Describe& describe, Evidence& evidence) const {
  if (map_.rows_are_ranks) count_squares({field_.rank.value_or(0), first}, flags, evidence);
  const Extents& shape = field_.info.shape;
  std::size_t part = 0;
  Extents cell(shape.size());
  for (std::size_t at = next_flag(flags, 0), end = 0; at < flags.size();
       at = next_flag(flags, end)) {
    std::uint64_t rest = first + at;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      cell[axis] = rest % shape[axis];
    end = std::min<std::uint64_t>(flags.size(),
                                  at + (shape.empty() ? 1 : shape.back() - cell.back()));
    const Row row = flags.subspan(at, end - at);
    if (!map_.rows_are_ranks) count_squares(cell, row, evidence);
    for (std::size_t in_row = 0; describe && in_row < row.size() && evidence.wants_sample(cell);
         in_row = next_flag(row, in_row + 1)) {
      Sample sample{cell_at(shape, first + at + in_row)};
      if (!evidence.wants_sample(sample.cell)) break;
      sample.rank = rank_at(sample.cell);
      describe(at + in_row, sample);
      evidence.add_sample(std::move(sample));
    }
    note_ranks(cell, row, part, evidence);
  }
}

std::uint32_t Places::rank_at(const Extents& cell) const {
  return field_.parts[part_at(cell, 0)].rank;
}

std::size_t Places::part_at(const Extents& cell, std::size_t likely) const {
  if (!index_ || has_cell(boxes_[likely], cell)) return likely;
  return index_->meeting({cell, Extents(cell.size(), 1)}).at(0);
}

void Places::count_squares(const Extents& cell, Row row, Evidence& evidence) const {
  if (map_.rows == 0) return;
  evidence.squares.resize(std::size_t{map_.rows} * map_.columns);
  const std::uint64_t first_square =
      map_.row_axis ? cell[*map_.row_axis] / map_.row_step * map_.columns : 0;
  const bool crosses_squares = map_.column_axis + 1 == cell.size();
  for (std::size_t at = 0, count = 0; at < row.size(); at += count) {
    const std::uint64_t column = cell[map_.column_axis] + at;
    count = crosses_squares ? std::min<std::uint64_t>(row.size() - at,
                                                      map_.column_step - column % map_.column_step)
                            : row.size();
    const Row within = row.subspan(at, count);
    evidence.squares[first_square + column / map_.column_step] +=
        std::accumulate(within.begin(), within.end(), std::uint32_t{0});
  }
}

/// Moves `cell` along the row.
void Places::note_ranks(Extents& cell, Row row, std::size_t& part, Evidence& evidence) const {
  if (!index_) {
    evidence.ranks.insert(field_.parts.front().rank);
    return;
  }
  const std::uint64_t start = cell.back();
  for (std::size_t at = 0; at < row.size();) {
    cell.back() = start + at;
    part = part_at(cell, part);
    evidence.ranks.insert(field_.parts[part].rank);
    at = next_flag(row, boxes_[part].start.back() + boxes_[part].shape.back() - start);
  }
}

}  // namespace perdure::analysis
