#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace perdure {

inline constexpr std::size_t all_rows = SIZE_MAX;

/// The rows that a question about a run gives.
struct Answer {
  using Names = std::vector<std::string>;
  using Cell = std::variant<std::monostate, std::int64_t, double, std::string, Names>;
  using Row = std::vector<Cell>;

  std::vector<std::string> columns;
  std::vector<Row> rows;
  bool has_more = false;

  void keep_first(std::size_t count) {
    if (rows.size() <= count) return;
    rows.resize(count);
    has_more = true;
  }
};

}  // namespace perdure
