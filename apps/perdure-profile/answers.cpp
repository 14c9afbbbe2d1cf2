#include "answers.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

bool is_null(const Answer::Cell& cell) { return std::holds_alternative<std::monostate>(cell); }

bool is_number(const Answer::Cell& cell) {
  return std::holds_alternative<std::int64_t>(cell) || std::holds_alternative<double>(cell);
}

std::string exact_cell(const Answer::Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* number = std::get_if<std::int64_t>(&cell)) return std::to_string(*number);
  if (const auto* number = std::get_if<double>(&cell)) return fmt::format("{}", *number);
  const auto* names = std::get_if<Answer::Names>(&cell);
  if (names != nullptr && !names->empty()) return first_few(*names);
  return "-";
}

std::string title_of_column(std::string_view column) {
  if (column == "seconds") return "TIME";
  if (column == "io_seconds") return "I/O";
  if (column.ends_with("_seconds")) column.remove_suffix(std::string_view("_seconds").size());
  if (column.starts_with("bytes_")) column.remove_prefix(std::string_view("bytes_").size());
  std::string title = upper_case(column);
  std::ranges::replace(title, '_', ' ');
  return title;
}

void print_answer(const Answer& answer, bool is_readable, std::string_view indent) {
  std::vector<std::size_t> shown;
  std::vector<std::string> titles(answer.columns.size());
  std::vector<Column> columns;
  for (std::size_t i = 0; i < answer.columns.size(); ++i) {
    const auto filled =
        std::ranges::find_if(answer.rows, [&](const Answer::Row& row) { return !is_null(row[i]); });
    const bool is_empty = filled == answer.rows.end();
    if (is_empty && is_readable) continue;
    const bool is_text = is_empty || !is_number((*filled)[i]);
    titles[i] = is_readable ? title_of_column(answer.columns[i]) : printable(answer.columns[i]);
    columns.push_back({titles[i], is_text ? Align::left : Align::right});
    shown.push_back(i);
  }
  Table table(std::move(columns));
  for (const Answer::Row& row : answer.rows) {
    std::vector<std::string> cells;
    for (const std::size_t i : shown) {
      cells.push_back(is_readable ? readable_cell(answer.columns[i], row[i]) : exact_cell(row[i]));
    }
    table.add(std::move(cells));
  }
  table.print(indent);
}

Json json_of_cell(const Answer::Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* names = std::get_if<Answer::Names>(&cell)) return json_array(*names);
  if (const auto* number = std::get_if<double>(&cell)) return *number;
  if (const auto* number = std::get_if<std::int64_t>(&cell)) return *number;
  return {};
}

}  // namespace

Result<Profile> open_and_warn(const std::string& path) {
  PERDURE_ASSIGN(Profile profile, Profile::open(path));
  for (const std::string& warning : profile.warnings()) {
    warn(printable(warning.find(path) == std::string::npos ? path + ": " + warning : warning));
  }
  return profile;
}

std::string readable_cell(std::string_view column, const Answer::Cell& cell) {
  const auto* seconds = std::get_if<double>(&cell);
  if (seconds != nullptr && column.ends_with("seconds")) {
    const std::chrono::duration<double> time(std::clamp(*seconds, -9e9, 9e9));
    return format_duration(std::chrono::round<Duration>(time));
  }
  const auto* bytes = std::get_if<std::int64_t>(&cell);
  if (bytes != nullptr && column.find("bytes") != std::string_view::npos) {
    return format_size(static_cast<std::uint64_t>(*bytes));
  }
  return exact_cell(cell);
}

void print_readable(const Answer& answer, std::string_view indent) {
  print_answer(answer, true, indent);
}

void print_exact(const Answer& answer) { print_answer(answer, false, ""); }

Json::Object json_of_row(const Answer& answer, const Answer::Row& row) {
  Json::Object fields;
  for (std::size_t i = 0; i < row.size(); ++i) {
    // SQL can give two columns one name.
    std::string name = answer.columns[i];
    if (std::ranges::count(fields, name, &Json::Object::value_type::first) != 0) {
      name += fmt::format(":{}", i + 1);
    }
    fields.emplace_back(std::move(name), json_of_cell(row[i]));
  }
  return fields;
}

Json::Array json_of_rows(const Answer& answer) {
  return json_array(answer.rows, [&](const Answer::Row& row) { return json_of_row(answer, row); });
}

}  // namespace perdure::cli
