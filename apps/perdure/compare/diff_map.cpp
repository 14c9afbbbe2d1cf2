#include <algorithm>
#include <array>
#include <cmath>

#include "compare/diff_figures.hpp"
#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

constexpr double map_left = 84;
constexpr double map_top = 24;
constexpr double map_side = 320;
/// So that a single row or column is still easy to see.
constexpr double map_least_side = 36;
constexpr std::size_t map_shades = 4;

/// The squares that have a difference.
struct MarkedSquares {
  std::uint64_t first = UINT64_MAX;
  std::uint64_t last = 0;

  void add(std::uint64_t square) {
    first = std::min(first, square);
    last = std::max(last, square);
  }
};

struct MapAxis {
  std::string name;
  std::uint64_t step = 1;
  std::uint64_t length = 0;

  std::string describe(const MarkedSquares& squares) const {
    const std::uint64_t from = squares.first * step;
    const std::uint64_t to = std::min((squares.last + 1) * step, length) - 1;
    return from == to ? fmt::format("{}: {}", name, from)
                      : fmt::format("{}: {} to {}", name, from, to);
  }
};

MapAxis map_axis(const analysis::RegionFindings& region, std::size_t axis, std::uint64_t step,
                 std::uint64_t squares) {
  if (region.map.rows_are_ranks) return {axis == 0 ? "rank" : "element", step, step * squares};
  return {region.is_matched_by_id && axis == 0 ? "row in A" : fmt::format("axis {}", axis), step,
          region.shape.at(axis)};
}

Markup draw_squares(const analysis::DifferenceMap& map, std::uint64_t most) {
  std::array<Markup, map_shades> paths;
  for (std::size_t square = 0; square < map.counts.size(); ++square) {
    if (map.counts[square] == 0) continue;
    const double share = static_cast<double>(map.counts[square]) / static_cast<double>(most);
    paths.at(static_cast<std::size_t>(std::ceil(share * map_shades)) - 1)
        .add("M{} {}h1v1h-1z", square % map.columns, square / map.columns);
  }
  Markup svg;
  for (std::size_t shade = 0; shade < map_shades; ++shade) {
    if (paths[shade].text().empty()) continue;
    svg.add(R"(<path class="shade{}" d="{}"/>)", shade, paths[shade]);
  }
  return svg;
}

}  // namespace

Markup difference_map(const analysis::RegionFindings& region) {
  const analysis::DifferenceMap& map = region.map;
  MarkedSquares rows;
  MarkedSquares columns;
  MarkedSquares in_order;
  std::uint64_t most = 0;
  for (std::size_t square = 0; square < map.counts.size(); ++square) {
    if (map.counts[square] == 0) continue;
    rows.add(square / map.columns);
    columns.add(square % map.columns);
    in_order.add(square);
    most = std::max(most, map.counts[square]);
  }
  if (most == 0) return {};

  const bool is_folded = !map.row_axis;
  MapAxis across = map_axis(region, map.column_axis, map.column_step,
                            is_folded ? map.counts.size() : map.columns);
  const MapAxis down = is_folded ? across : map_axis(region, *map.row_axis, map.row_step, map.rows);
  const std::string where =
      is_folded ? across.describe(in_order) : down.describe(rows) + "; " + across.describe(columns);
  if (is_folded) across.length = std::min(across.length, map.columns * map.column_step);

  const double unit = map_side / std::max(map.rows, map.columns);
  const double width = is_folded ? map_side : std::max(unit * map.columns, 4 * map_least_side);
  const double height = std::max(unit * map.rows, map_least_side);
  const std::uint64_t last_row =
      is_folded ? (map.rows - 1) * map.columns * map.column_step : down.length - 1;
  Markup svg;
  svg.add(R"svg(<rect class="ground" width="{:.1f}" height="{:.1f}"/>)svg"
          R"svg(<g transform="scale({:.4f} {:.4f})">{}</g>)svg",
          width, height, width / map.columns, height / map.rows, draw_squares(map, most));
  svg.add(R"(<text y="-8">{}0</text><text class="end" x="{:.1f}" y="-8">{}{}</text>)",
          is_folded ? "+" : "", width, is_folded ? "+" : "", across.length - 1);
  svg.add(R"(<text class="end" x="-8" y="10">0</text>)");
  if (last_row > 0) svg.add(R"(<text class="end" x="-8" y="{:.1f}">{}</text>)", height, last_row);
  if (!is_folded) {
    svg.add(R"(<text class="middle" x="{:.1f}" y="-8">{}</text>)"
            R"(<text class="end" x="-8" y="{:.1f}">{}</text>)",
            width / 2, across.name, height / 2 + 5, down.name);
  }
  return Markup().add(
      R"svg(<figure class="map"><h4><bdi>{0}</bdi></h4>)svg"
      R"svg(<svg viewBox="0 0 {1} {2:.0f}" role="img" aria-label="Where values differ">)svg"
      R"svg(<g transform="translate({3} {4})">{5}</g></svg>)svg"
      "<figcaption>The differences {6}lie within {7}{8}. The strongest shade is {9} in a "
      "square.</figcaption></figure>",
      region.name, map_left + map_side + 4, map_top + height + 6, map_left, map_top, svg,
      region.is_measured ? "" : "that were found ", where,
      is_folded && map.rows > 1 ? ", which is folded into lines" : "", counted(most, "value"));
}

}  // namespace perdure::cli
