#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perdure::cli {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string_view title;
  Align align = Align::left;
};

/// Rows of text in aligned columns. If no column has a title, there is no heading.
class Table {
 public:
  explicit Table(std::vector<Column> columns);

  /// Takes one cell for each column.
  void add(std::vector<std::string> cells);
  /// To standard output.
  void print(std::string_view indent = "") const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace perdure::cli
